// The filter that Messages and Failed share.

import { h } from '../lib/dom.js';
import { field, filterForm, select, textFilter } from '../lib/forms.js';
import { facts, name } from '../lib/parts.js';

const labels = { reason: 'Reason', tenant: 'Tenant', device: 'Device', topic: 'Topic filter', id: 'Message ID', by: 'Time', since: 'From (UTC)', until: 'Until (UTC)', entry: 'Entry' };

export const storeFilters = (page) => [
  textFilter(page, 'tenant', labels.tenant),
  textFilter(page, 'device', labels.device, 'Its whole name'),
  textFilter(page, 'topic', labels.topic, '1/+/telemetry/#'),
  textFilter(page, 'id', labels.id),
];

export const orderFilter = (page) => field('Order', select('order', page.value('order'), [['', 'Newest first'], ['asc', 'Oldest first']]));

// storeForm takes off the white space that pasting leaves around a value.
// Its method applied returns the filter, after applying what was typed but not sent.
export function storeForm(page, controls) {
  const form = filterForm(page, controls);
  form.classList.add('roomy');
  const trim = () => form.querySelectorAll('input').forEach((control) => { control.value = control.value.trim(); });
  form.addEventListener('submit', trim, { capture: true });
  form.applied = () => {
    if ([...new FormData(form)].some(([key, value]) => value !== page.value(key))) form.requestSubmit();
    return page.filter();
  };
  return form;
}

// filterFacts shows what an action or an export will go by.
export function filterFacts(filter) {
  const pairs = Object.entries(labels).map(([key, label]) => [label, String(filter[key] ?? '') && name(String(filter[key]))]);
  return facts('Filter', pairs) || h('p', null, h('strong', null, 'No filter is set.'));
}
