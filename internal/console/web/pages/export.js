// The dialog that exports the messages of a filter. The browser downloads the file by itself, so none of it passes through the page.

import { get } from '../lib/api.js';
import { dialog } from '../lib/dialog.js';
import { fill, h } from '../lib/dom.js';
import { field, input, select } from '../lib/forms.js';
import { notice } from '../lib/parts.js';
import { filterFacts } from './storefilter.js';

const formats = [['csv', 'CSV, for a spreadsheet'], ['jsonl', 'JSON Lines, for a program']];

export function exportDialog(filter) {
  const outcome = h('div', { role: 'status' });
  const fields = input('fields', '', { placeholder: 'All' });
  const onchange = () => { fields.disabled = form.elements.format.value !== 'csv'; };
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      const { url } = await get('messages/export/link', { ...filter, ...Object.fromEntries(new FormData(form)) });
      h('a', { href: url, download: true }).click();
      fill(outcome, notice('plain', 'The file will appear among the browser\'s downloads. A large CSV takes a while to start, since its columns are found first. If it breaks off, the browser marks it as failed.'));
    } catch (error) {
      fill(outcome, notice('bad', error.message));
    }
  };
  const form = h('form.stack', { onsubmit, onchange },
    h('p', null, 'This exports every message that matches the filter, also those beyond this page.'),
    filterFacts(filter),
    h('div.grid', null,
      field('Format', select('format', 'csv', formats)),
      field('Fields of the payload', fields, 'Each becomes a column. To choose some: /temperature, /power/0')),
    outcome,
    h('div.actions', null, h('button.primary', null, 'Export')));
  dialog('Export', form);
  form.elements.format.focus();
}
