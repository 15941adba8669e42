import { dialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { exactTime, words } from '../lib/format.js';
import { field, select, timeFilters } from '../lib/forms.js';
import { button, card, command, empty, facts, heading, link, linkButton, name, notice, refresh, when } from '../lib/parts.js';
import { payloadDetails, preview, source } from '../lib/payload.js';
import { steps, table } from '../lib/table.js';
import { deviceLink } from './commands.js';
import { exportDialog } from './export.js';
import { Live } from './live.js';
import { orderFilter, storeFilters, storeForm } from './storefilter.js';

export const advice = (answer) => answer.advice?.map((text) => notice('plain', text));

export const traceButton = ({ id, tenant }) => id && tenant && linkButton('Trace', '/trace', { id, tenant });

// version spells out the number that the device library makes of major, minor and patch.
function version(sent) {
  const number = /^\d{5,10}$/.test(sent) ? Number(sent) : 0;
  if (number < 2 ** 16 || number >= 2 ** 32) return sent;
  return [`${number >>> 16}.${(number >>> 8) & 255}.${number & 255}`, h('small', null, `sent as ${sent}`)];
}

const device = ({ tenant, client }) => (tenant && client ? deviceLink(tenant, client) : name(client));

function details(row) {
  const m = row.document;
  dialog('Message',
    facts(null, [
      ['ID', name(m.id)], ['Tenant', name(m.tenant)], ['Topic', name(m.topic)], ['Device', m.client && device(m)],
      ['Created', exactTime(m.createdAt)], ['Received', exactTime(m.receivedAt)], ['Stored', exactTime(m.storedAt)], ['From', source(m.source)],
      ['Version', version(m.version)], ['Encoding', m.encoding], ['Content type', m.contentType], ['Response topic', m.responseTopic],
    ]),
    payloadDetails(row),
    h('div.actions', null, traceButton(m)));
}

export function messageTable(rows, { by = 'stored', withDevice = false } = {}) {
  const columns = [
    { label: `${words(by)} (UTC)`, cell: (row) => when(row.document[`${by}At`]) },
    withDevice && { label: 'Device', cell: (row) => device(row.document) },
    { label: 'Topic and ID', kind: 'wide', cell: (row) => [name(row.document.topic), h('small', null, name(row.document.id))] },
    { label: 'Payload', kind: 'wide', cell: preview },
    { kind: 'actions', cell: (row) => button('Details', () => details(row), { 'data-key': `details ${row.document._id}` }) },
  ];
  return table(columns.filter(Boolean), rows, { open: details });
}

const times = [['', 'Stored'], ['received', 'Received'], ['created', 'Created']];
// These choose something other than the latest messages.
const notLive = { by: '', order: '', since: '', until: '', cursor: '' };

function none(page) {
  if (!page.parameters.size) return empty('Nothing is stored yet', !page.tenant && ['Send a message with ', command(`holdfast pub '{"temperature":21.5}'`)]);
  return empty('No stored message matches', 'One that was sent may be in ', link('Failed', '/failed'), ' or ', link('Drops', '/drops'), ', or still on its way',
    !page.tenant && [': ', link('trace it', '/trace', page.pick('id', 'tenant'))], '.');
}

export default function messages(page) {
  const live = new Live(page);
  const isLive = () => page.value('live') !== '' && Object.keys(notLive).every((key) => !page.value(key));
  const list = page.region(async (get) => {
    follow.ariaPressed = String(isLive());
    list.classList.toggle('live', isLive());
    if (isLive()) {
      const { rows, state } = live.look({ ...page.filter(), live: '' });
      return card(null, state, rows.length ? messageTable(rows, { withDevice: true }) : empty('No message matches so far', 'This view starts a minute back. The next message appears here when it is stored.'));
    }
    live.stop();
    const answer = await get('messages', { ...page.pick(...page.parameters.keys()), live: '' });
    const shown = answer.items.length ? messageTable(answer.items, { by: page.value('by') || 'stored', withDevice: true }) : none(page);
    return [advice(answer), card(null, shown, steps(page, answer))];
  });
  const form = storeForm(page, [storeFilters(page), field('Time', select('by', page.value('by'), times)), timeFilters(page), orderFilter(page)]);
  const toggle = () => {
    if (isLive()) return page.set({ live: '' });
    for (const key of ['by', 'order', 'since', 'until']) form.elements[key].value = '';
    form.applied();
    return page.set({ ...notLive, live: true });
  };
  const follow = button('Follow live', toggle);
  const exportAll = () => exportDialog({ ...form.applied(), live: '', order: page.value('order') || 'desc' });
  page.keepFresh(list, 1000, isLive);
  return [heading('Messages', 'What is stored, by device, topic and time.', follow, button('Export', exportAll), refresh(page)), form, list];
}
