import { dialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, exactTime, plural, span, words } from '../lib/format.js';
import { badge, button, card, facts, heading, link, linkButton, name, nothing, notice, problems, refresh, when } from '../lib/parts.js';
import { steps, table } from '../lib/table.js';
import { describe, dropFilter, exactly, filterOf, uncertainty, whyEmpty } from './dropfilter.js';
import { tenantOf } from './sessions.js';

// Routes, queues and groups have neither a type nor a session.
const sessionButton = (label, e) => e.clientId && (e.name || e.clientType)
  && linkButton(label, '/sessions', { client: e.clientId, tenant: tenantOf(e), name: e.name });

export function noDrops(page, answer) {
  return describe(page)
    ? nothing(answer, 'No drop matches', whyEmpty(page))
    : nothing(answer, 'Nothing has been dropped', 'A message that a broker refuses, or loses for good, is counted here with its cause. One that can still be delivered is not.');
}

function details(page, e) {
  const analyse = (label, filter) => link(label, '/analytics', { ...filterOf(page), ...filter });
  const explained = page.session.dropReasons.find(({ reason }) => reason === e.reason);
  const seconds = (Date.parse(e.last) - Date.parse(e.first)) / 1000;
  dialog('Dropped messages',
    e.folded && notice('warn', 'The ledger was full. This entry is the sum of many, whose topics and clients were not kept.'),
    facts('Event', [
      ['Direction', analyse(words(e.direction), { direction: e.direction })],
      ['Reason', [analyse(words(e.reason), { reason: e.reason }), e.detail && h('small', null, h('bdi', null, e.detail))]],
      ['Count', (e.uncertain ? 'up to ' : '') + plural(e.drops, 'drop') + (seconds > 0 ? ` over ${span(seconds)}` : '')],
      ['First', exactTime(e.first)], ['Last', exactTime(e.last)], ['Brokers', e.brokers?.join(', ')],
      ['Cause', explained?.cause], ['What to check', explained?.check],
    ]),
    facts('Client', [
      ['Client ID', e.clientId && analyse(name(e.clientId), exactly('client', e.clientId))],
      ['Tenant', e.tenant], ['Name', e.name && name(e.name)], ['Client type', e.clientType || 'not known'],
      ['User name', name(e.userName)], ['Certificate name', name(e.certificateName)],
    ]),
    facts('Message', [['Topic', e.topic ? analyse(name(e.topic), exactly('topic', e.topic)) : 'not known'], ['QoS', e.qos]]),
    h('div.actions', null, sessionButton('Client session', e)));
}

// otherView leads to Drops or Analytics with the filter as it is at the time.
export const otherView = (page, label, path) => page.region(() => linkButton(label, path, filterOf(page)));

export function dropTable(page, rows) {
  const columns = [
    { label: 'Last (UTC)', cell: (e) => when(e.last) },
    { label: 'Reason', cell: (e) => badge('warn', words(e.reason)) },
    { label: 'Direction', cell: (e) => words(e.direction) },
    { label: 'Topic', kind: 'wide', cell: (e) => (e.folded ? h('em', null, 'many, summed up') : name(e.topic)) },
    { label: 'Client ID', kind: 'wide', cell: (e) => name(e.clientId) },
    { label: 'Drops', kind: 'number', cell: (e) => count(e.drops) },
    { kind: 'actions', cell: (e) => [button('Details', () => details(page, e)), sessionButton('Session', e)] },
  ];
  return table(columns, rows, { open: (e) => details(page, e) });
}

export default function drops(page) {
  const list = page.region(async (get) => {
    const answer = await get('drops', page.parameters);
    return [
      problems(answer),
      uncertainty(answer),
      card(null,
        answer.matched === 0 ? noDrops(page, answer) : [
          h('p.muted', { role: 'status' }, `${plural(answer.drops, 'drop')} in ${plural(answer.matched, 'entry', 'entries')}; ${describe(page) || 'all that the brokers hold'}`),
          dropTable(page, answer.items),
          steps(page, answer),
        ]),
    ];
  });
  return [
    heading('Drops', 'What the brokers have refused or lost for good, and why.', otherView(page, 'Analytics', '/analytics'), refresh(page)),
    dropFilter(page, ['offset']),
    list,
  ];
}
