// The filter that Drops and Analytics share.

import { h } from '../lib/dom.js';
import { count, words } from '../lib/format.js';
import { chips, field, filterForm, input, select, textFilter, timeFilters } from '../lib/forms.js';
import { button, notice } from '../lib/parts.js';

const folded = ['topic', 'topicMatch', 'client', 'clientMatch', 'tenant', 'name', 'reason', 'direction', 'qos', 'clientType'];
const lists = ['reason', 'direction', 'qos', 'clientType'];

export const filterOf = (page) => page.pick('search', 'since', 'until', ...folded);

export const exactly = (name, value) => ({ [name]: value, [`${name}Match`]: 'exact' });

// shortId cuts a client ID as the ledger does. Sessions and Drops both find a client by that, and it fits in a URL.
export function shortId(clientId) {
  const keptBytes = 128;
  const bytes = new TextEncoder().encode(clientId);
  // As a stream, the decoder holds back a character that the cut has split.
  return bytes.length > keptBytes ? `${new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes.subarray(0, keptBytes), { stream: true })}…` : clientId;
}

// uncertainty says where a period cuts through a run of drops.
export const uncertainty = ({ uncertain }) => uncertain > 0 && notice('plain',
  `Up to ${count(uncertain)} of these drops lie outside the period. It begins or ends within a run of drops, of which the ledger has only the first and the last time.`);

const chosen = (page, name) => page.parameters.getAll(name).flatMap((list) => list.toLowerCase().split(',')).filter(Boolean);

const isExact = (page, name) => page.value(name) !== '' && page.value(`${name}Match`) === 'exact';

// describe puts the filter into words, and is empty if there is none.
export function describe(page) {
  const text = (name, verb) => page.value(name) && `${name} ${verb} “${page.value(name)}”`;
  return [
    text('search', 'for'),
    ...['topic', 'client'].map((name) => text(name, isExact(page, name) ? 'is' : 'contains')),
    text('tenant', 'is'),
    text('name', 'is'),
    ...lists.map((name) => chosen(page, name).length > 0 && `${name === 'clientType' ? 'client type' : name} ${chosen(page, name).join(' or ')}`),
    ...['since', 'until'].map((name) => page.value(name) && `${name} ${page.value(name)}`),
  ].filter(Boolean).join(', ');
}

// whyEmpty names the filters that hide more than one would think.
export function whyEmpty(page) {
  return [
    `The filter is: ${describe(page)}.`,
    (isExact(page, 'topic') || isExact(page, 'client')) && ' An exact match needs the whole text in the same case; try Contains.',
    chosen(page, 'clientType').length === 1 && ' One client type also hides the entries whose type is not known.',
  ];
}

function matchFilter(page, name, label) {
  const modes = [['', 'Contains'], ['exact', 'Exact']];
  const mode = page.value(`${name}Match`) === 'exact' ? 'exact' : '';
  const text = textFilter(page, name, label);
  text.classList.add('broad');
  return [text, field(`${label} match`, select(`${name}Match`, mode, modes))];
}

export function dropFilter(page, resets) {
  const choice = (legend, name, values, ...shortcuts) => chips(legend, name, chosen(page, name), values.map((value) => [value, words(value)]), shortcuts);
  const shortcut = (label, isChecked) => button(label, () => {
    for (const box of form.elements.reason) box.checked = isChecked(box);
    form.requestSubmit();
  });
  const search = field('Search', input('search', page.value('search'), { placeholder: 'Part of a topic or of a client ID' }));
  search.classList.add('broad');
  const below = h('details', { open: folded.some((name) => page.value(name)) && matchMedia('(min-width: 761px)').matches },
    h('summary', null, 'Filter by topic, client, reason and more'),
    h('div.stack', null,
      h('div.fields', null, matchFilter(page, 'topic', 'Topic'), matchFilter(page, 'client', 'Client ID'), textFilter(page, 'tenant', 'Tenant'), textFilter(page, 'name', 'Name (exact)')),
      choice('Reason', 'reason', page.session.dropReasons.map(({ reason }) => reason), shortcut('All', () => true), shortcut('Invert', (box) => !box.checked)),
      h('div.fields', null,
        choice('Direction', 'direction', ['reception', 'delivery']),
        choice('QoS', 'qos', ['0', '1', '2']),
        choice('Client type', 'clientType', ['device', 'application']))));
  const form = filterForm(page, [search, timeFilters(page)], { resets, below });
  return form;
}
