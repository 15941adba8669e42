import { dialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { exactTime } from '../lib/format.js';
import { filterForm, textFilter, timeFilters } from '../lib/forms.js';
import { button, card, command, empty, facts, heading, link, linkButton, name, notice, refresh, when } from '../lib/parts.js';
import { payloadDetails, preview, source } from '../lib/payload.js';
import { steps, table } from '../lib/table.js';

export const storeFilters = (page) => [
  textFilter(page, 'tenant', 'Tenant'),
  textFilter(page, 'id', 'Message ID'),
  textFilter(page, 'topic', 'Topic filter', '1/+/telemetry/#'),
  timeFilters(page),
];

export const advice = (answer) => answer.advice?.map((text) => notice('plain', text));

export const traceButton = ({ id, tenant }) => id && tenant && linkButton('Trace', '/trace', { id, tenant });

function details(row) {
  const m = row.document;
  dialog('Message',
    facts(null, [
      ['ID', name(m.id)], ['Tenant', name(m.tenant)], ['Topic', name(m.topic)], ['Publisher', m.client && name(m.client)],
      ['Created', exactTime(m.createdAt)], ['Received', exactTime(m.receivedAt)], ['Stored', exactTime(m.storedAt)], ['From', source(m.source)],
      ['Version', m.version], ['Encoding', m.encoding], ['Content type', m.contentType], ['Response topic', m.responseTopic],
    ]),
    payloadDetails(row),
    h('div.actions', null, traceButton(m)));
}

const columns = [
  { label: 'Stored (UTC)', cell: (row) => when(row.document.storedAt) },
  { label: 'Topic and ID', kind: 'wide', cell: (row) => [name(row.document.topic), h('small', null, name(row.document.id))] },
  { label: 'Payload', kind: 'wide', cell: preview },
  { kind: 'actions', cell: (row) => button('Details', () => details(row)) },
];

export const messageTable = (rows) => table(columns, rows, { open: details });

export default function messages(page) {
  const list = page.region(async (get) => {
    const answer = await get('messages', page.parameters);
    const none = page.parameters.size
      ? empty('No stored message matches', 'One that was sent may be in ', link('Failed', '/failed'), ' or ', link('Drops', '/drops'), ', or still on its way: ', link('trace it', '/trace', page.pick('id', 'tenant')), '.')
      : empty('Nothing is stored yet', 'Send a message with ', command(`holdfast pub '{"temperature":21.5}'`));
    return card(null, answer.items.length ? messageTable(answer.items) : none, steps(page, answer));
  });
  return [heading('Messages', 'What is stored, the latest first.', refresh(page)), filterForm(page, storeFilters(page)), list];
}
