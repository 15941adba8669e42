import { post } from '../lib/api.js';
import { change, dialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, exactTime, plural, span } from '../lib/format.js';
import { filterForm, textFilter } from '../lib/forms.js';
import { badge, button, card, facts, heading, linkButton, name, nothing, notice, problems, refresh, when } from '../lib/parts.js';
import { steps, table } from '../lib/table.js';
import { exactly } from './dropfilter.js';

const forEver = 2 ** 32 - 1;

export const presence = ({ connected }) => (connected ? badge('good', 'connected') : badge('plain', 'offline'));

function disconnect(page, { tenant, clientId }) {
  const act = async () => {
    const answer = await post('sessions/disconnect', { tenant, clientId });
    return [notice('good', `${plural(answer.items.length, 'connection')} ended.`), problems(answer)];
  };
  change(page, { title: 'Disconnect a client', verb: 'Disconnect', isDangerous: true, act },
    h('p', null, 'This ends the connection of ', name(clientId), ` of tenant ${tenant}, on every broker.`),
    h('p.muted', null, 'It may connect again at once. To keep it out, revoke its certificate or remove its credential.'));
}

function details(page, s) {
  dialog('Session',
    s.warning && notice('warn', s.warning),
    facts('Client', [['Client ID', name(s.clientId)], ['Tenant', s.tenant], ['Name', name(s.name)], ['Role', s.role], ['Type', s.type]]),
    facts('Connection', [['Broker', s.broker], ['State', presence(s)], ['Since', exactTime(s.since)], ['Address', s.address], ['Protocol', s.protocol]]),
    facts('Session', [
      ['Persistent', s.persistent ? 'yes' : 'no'],
      ['Expiry', s.expirySeconds === forEver ? 'never' : span(s.expirySeconds)],
      ['Queued', count(s.queued)],
      ['In flight', count(s.inFlight)],
    ]),
    facts('Subscriptions', (s.subscriptions ?? []).map(({ filter, qos }) => [`QoS ${qos}`, name(filter)])),
    h('div.actions', null,
      linkButton('Its drops', '/drops', { ...exactly('client', s.clientId), tenant: s.tenant }),
      s.type === 'device' && s.name && linkButton('Its device', '/device', { tenant: s.tenant, name: s.name }),
      page.mayChange && s.connected && button('Disconnect…', () => disconnect(page, s), { class: 'danger' })));
}

export function sessionTable(page, rows) {
  const columns = [
    { label: 'Client ID', kind: 'wide', cell: (s) => name(s.clientId) },
    { label: 'Tenant', cell: (s) => s.tenant },
    { label: 'Type', cell: (s) => [s.type, ' ', s.warning && badge('warn', 'not persistent')] },
    { label: 'Broker', cell: (s) => s.broker },
    { label: 'State', cell: presence },
    { label: 'Since (UTC)', cell: (s) => when(s.since) },
    { label: 'Queued', kind: 'number', cell: (s) => count(s.queued) },
    { kind: 'actions', cell: (s) => button('Details', () => details(page, s)) },
  ];
  return table(columns, rows, { open: (s) => details(page, s) });
}

export default function sessions(page) {
  const list = page.region(async (get) => {
    const answer = await get('sessions', page.parameters);
    const warned = answer.items.filter((s) => s.warning);
    const none = page.value('client')
      ? nothing(answer, 'This client has no session', 'No broker has a session with exactly this client ID. It never got in, or its session ended with its connection or has expired.')
      : nothing(answer, 'No sessions', 'A session appears here when a client connects.');
    return [
      problems(answer),
      warned.length > 0 && notice('warn', `${plural(warned.length, 'session')} in this list: ${warned[0].warning}`),
      card(null, answer.items.length ? sessionTable(page, answer.items) : none, steps(page, answer)),
    ];
  });
  return [
    heading('Sessions', 'The clients that are connected, and those whose sessions wait for them.', refresh(page)),
    filterForm(page, [textFilter(page, 'client', 'Client ID (exact)'), textFilter(page, 'tenant', 'Tenant')]),
    list,
  ];
}
