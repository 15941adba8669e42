import { post } from '../lib/api.js';
import { change, dialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, exactTime, plural, span } from '../lib/format.js';
import { field, filterForm, select, textFilter } from '../lib/forms.js';
import { badge, button, card, facts, heading, link, linkButton, name, nothing, notice, problems, refresh, when } from '../lib/parts.js';
import { steps, table } from '../lib/table.js';
import { exactly, shortId } from './dropfilter.js';

const forEver = 2 ** 32 - 1;

export const presence = ({ connected }) => (connected ? badge('good', 'connected') : badge('plain', 'offline'));

// A client without a login has an empty tenant, which as a filter would select all.
export const tenantOf = ({ tenant }) => tenant || 'anonymous';

// sessionOf is the filter of Sessions for one client.
export const sessionOf = (client) => ({ client: shortId(client.clientId), tenant: tenantOf(client), name: client.name });

export const whose = (tenant, signedIn) => (tenant ? [signedIn && [', signed in as ', name(signedIn), ','], ` of tenant ${tenant}`] : ', which has no login');

function ended(answer) {
  if (answer.items.length === 0) return notice('warn', 'No connection was ended: the client had already left.');
  const text = `${plural(answer.items.length, 'connection')} ended`;
  return answer.problems.length ? [notice('warn', `${text}, but not every broker has done as asked.`), problems(answer)] : notice('good', `${text}.`);
}

function disconnect(page, s) {
  const act = async () => ended(await post('sessions/disconnect', { tenant: s.tenant, clientId: s.clientId, name: s.name }));
  change(page, { title: 'Disconnect a client', verb: 'Disconnect', isDangerous: true, act },
    h('p', null, 'On every broker, this ends the connection of ', name(s.clientId), whose(s.tenant, s.name), '.'),
    h('p.muted', null, 'It may connect again at once. ', s.tenant && 'To keep it out, revoke its certificate or remove its credential.'));
}

function details(page, s) {
  dialog('Session',
    s.warning && notice('warn', s.warning),
    facts('Client', [['Client ID', name(s.clientId)], ['Tenant', tenantOf(s)], ['Name', name(s.name)], ['Role', s.role], ['Type', s.type]]),
    facts('Connection', [['Broker', s.broker], ['State', presence(s)], ['Since', exactTime(s.since)], ['Address', s.address], ['Protocol', s.protocol]]),
    facts('Session', [
      ['Persistent', s.persistent ? 'yes' : 'no'],
      ['Expiry', s.expirySeconds === forEver ? 'never' : span(s.expirySeconds)],
      ['Queued', count(s.queued)],
      ['In flight', count(s.inFlight)],
    ]),
    facts('Subscriptions', (s.subscriptions ?? []).map(({ filter, qos }) => [`QoS ${qos}`, name(filter)])),
    h('div.actions', null,
      linkButton('Its drops', '/drops', { ...exactly('client', shortId(s.clientId)), tenant: tenantOf(s), name: s.name }),
      s.type === 'device' && s.name && linkButton('Its device', '/device', { tenant: s.tenant, name: s.name }),
      page.mayChange && s.connected && button('Disconnect…', () => disconnect(page, s), { class: 'danger' })));
}

export function sessionTable(page, rows) {
  const columns = [
    { label: 'Client ID, name', kind: 'wide', cell: (s) => [name(shortId(s.clientId)), s.name && h('small', null, name(s.name))] },
    { label: 'Tenant', cell: tenantOf },
    { label: 'Type', cell: (s) => [s.type, ' ', s.warning && badge('warn', s.persistent ? 'not on every broker' : 'not persistent')] },
    { label: 'Broker', cell: (s) => s.broker },
    { label: 'State', cell: presence },
    { label: 'Since (UTC)', cell: (s) => when(s.since) },
    { label: 'Queued', kind: 'number', cell: (s) => count(s.queued) },
    { kind: 'actions', cell: (s) => button('Details', () => details(page, s)) },
  ];
  return table(columns, rows, { open: (s) => details(page, s) });
}

function none(page, answer) {
  if (page.value('client')) {
    return nothing(answer, 'This client has no session', 'No broker has a session with exactly this client ID. It never got in, or its session ended with its connection or has expired.');
  }
  return Object.keys(page.filter()).length
    ? nothing(answer, 'No session matches', 'A client whose session is not persistent is listed only while it is connected.')
    : nothing(answer, 'No sessions', 'A session appears here when a client connects.');
}

// warnings covers all pages, and spells out those of this one.
function warnings(page, answer) {
  const texts = new Set(answer.items.map((s) => s.warning).filter(Boolean));
  return [
    answer.warned > 0 && !page.value('warned') && h('p.notice.warn', null,
      `${plural(answer.warned, 'application')} can miss messages. `, link('Show only these', '/sessions', { ...page.filter(), warned: true })),
    [...texts].map((text) => notice('warn', text)),
  ];
}

const types = [['', 'Any'], ['device', 'Device'], ['application', 'Application']];

export default function sessions(page) {
  const list = page.region(async (get) => {
    const answer = await get('sessions', page.parameters);
    return [
      problems(answer),
      warnings(page, answer),
      card(null,
        answer.items.length ? [h('p.muted', { role: 'status' }, plural(answer.matched, 'session')), sessionTable(page, answer.items)] : none(page, answer),
        steps(page, answer)),
    ];
  });
  const search = textFilter(page, 'search', 'Search', 'Part of a client ID or of a name');
  search.classList.add('broad');
  // Other pages link here with these.
  const exact = [['client', 'Client ID (exact)'], ['name', 'Name (exact)']].filter(([key]) => page.value(key)).map(([key, label]) => textFilter(page, key, label));
  return [
    heading('Sessions', 'The clients that are connected, and those whose sessions wait for them.', refresh(page)),
    filterForm(page, [
      search, exact, textFilter(page, 'tenant', 'Tenant'), field('Type', select('type', page.value('type'), types)),
      field('Warning', select('warned', page.value('warned'), [['', 'Any'], ['true', 'Has one']])),
    ]),
    list,
  ];
}
