import { post } from '../lib/api.js';
import { change, dialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, exactTime, plural, span } from '../lib/format.js';
import { badge, button, card, command, empty, facts, heading, link, name, notice, refresh, when } from '../lib/parts.js';
import { steps, table } from '../lib/table.js';

const tones = { running: 'good', stopped: 'warn', silent: 'bad', unreadable: 'bad' };

// The dash stands for the store's own database, as on the command line.
const choice = (g) => ({ group: g.group, state: g.state ?? '-' });

const ifRead = (label, cell) => ({ label, kind: 'number', cell: (g) => (g.status === 'unreadable' ? '—' : cell(g)) });

function selection({ status, tenants = [], topic }) {
  const most = 10;
  const named = tenants.slice(0, most).join(', ') + (tenants.length > most ? ` and ${count(tenants.length - most)} more` : '');
  const parts = [named && `Tenants ${named}`, topic].filter(Boolean);
  return name(parts.join(' · ') || (status !== 'unreadable' && 'All messages'));
}

const groupColumns = (place) => [
  { label: 'Group', cell: (g) => link(g.group, '/processors', { ...choice(g), ...place }) },
  { label: 'State in', cell: (g) => name(g.state) },
  { label: 'Status', cell: (g) => [badge(tones[g.status], g.status), g.problems.length > 0 && [' ', badge('warn', g.holdsRetention ? 'holds retention' : 'problem')]] },
  ifRead('Instances', (g) => count(g.instances)),
  ifRead('Lag', (g) => span(g.lagSeconds)),
  ifRead('Set aside', (g) => count(g.setAside)),
  { label: 'Selection', kind: 'wide', cell: selection },
];

const instanceColumns = [
  { label: 'Instance', kind: 'wide', cell: (i) => name(i.name) },
  { label: 'Started (UTC)', cell: (i) => when(i.startedAt) },
  { label: 'Partitions', kind: 'number', cell: (i) => count(i.partitions) },
  { label: 'Problem', kind: 'wide', cell: (i) => name(i.problem) },
];

function ask(path, group, fields) {
  return async () => {
    const receipt = await post(path, { ...choice(group), ...fields });
    return notice(receipt.outcome === 'done' ? 'good' : 'warn', receipt.message);
  };
}

const fullName = (g) => name(g.state ? `${g.state}/${g.group}` : g.group);

function which(group, key) {
  if (key !== undefined) return ['this message of the group ', fullName(group)];
  return ['all that the group ', fullName(group), ` has set aside: ${plural(group.setAside, 'message')} at its last report`];
}

function retry(page, group, key) {
  change(page, { title: 'Retry', verb: 'Retry', act: ask('processors/retry', group, { key }) },
    h('p', null, 'This retries ', which(group, key), '.'),
    h('p.muted', null, 'One that fails again is set aside again, so a retry loses nothing.'));
}

function dismiss(page, group, key) {
  // The server refuses if the group has reported more than the dialog says.
  const fields = key === undefined ? { atMost: group.setAside } : { key };
  change(page, { title: 'Dismiss', verb: 'Dismiss', isDangerous: true, act: ask('processors/dismiss', group, fields) },
    h('p', null, 'This gives up ', which(group, key), '. A dismissed message never takes effect in this group.'),
    key === undefined && h('p', null, 'Nothing is dismissed if the group has reported more by now. Any that it has set aside and has yet to report go too.'),
    h('p', null, "Retention does not wait for a message that is set aside, so the group's copy may be the last. The message is then lost for good."));
}

function actions(page, group, key) {
  const all = key === undefined ? ' all' : '';
  return page.mayChange && h('div.actions', null,
    button(`Dismiss${all}…`, () => dismiss(page, group, key)), button(`Retry${all}…`, () => retry(page, group, key), { class: 'primary' }));
}

function messageDetails(page, group, m) {
  dialog('Message set aside',
    h('pre.payload', { tabindex: 0 }, m.error),
    facts(null, [
      ['Attempts', m.attempts], ['Set aside', exactTime(m.at)], ['Key', name(m.key)], ['ID', name(m.id)],
      ['Tenant', name(m.tenant)], ['Topic', name(m.topic)], ['Publisher', name(m.client)],
    ]),
    actions(page, group, m.key));
}

function setAside(page, group) {
  const open = (m) => messageDetails(page, group, m);
  const columns = [
    { label: 'Set aside (UTC)', cell: (m) => when(m.at) },
    { label: 'Topic', kind: 'wide', cell: (m) => name(m.topic) },
    { label: 'Error', kind: 'wide', cell: (m) => name(m.error) },
    { label: 'Attempts', kind: 'number', cell: (m) => count(m.attempts) },
    { kind: 'actions', cell: (m) => button('Details', () => open(m)) },
  ];
  return card('Set aside',
    group.latest.length > 0 && table(columns, group.latest, { open }),
    group.setAside > group.latest.length && h('p.muted', null, `The group's state has ${plural(group.setAside - group.latest.length, 'more message')} set aside.`),
    actions(page, group));
}

function details(page, group) {
  return [
    card(['Group ', name(group.group)],
      group.problems.map((problem) => notice('warn', problem)),
      facts(null, [
        ['State in', name(group.state ?? "The store's own database")], ['Start', exactTime(group.since)],
        ['Read through', exactTime(group.readThrough)], ['Reported', exactTime(group.reportedAt)],
      ]),
      group.running.length > 0 ? table(instanceColumns, group.running) : h('p.muted', null, 'No instance is known to run.')),
    group.setAside > 0 && setAside(page, group),
  ];
}

export default function processors(page) {
  const list = page.region(async (get) => {
    const place = page.pick('cursor', 'limit');
    const answer = await get('processors', { cursor: place.cursor, limit: page.value('limit') || 50 });
    const { items } = answer;
    if (!items.length && !page.value('cursor')) {
      return card(null, empty('No processor group has made itself known', 'A group shows here once it runs, such as ', command('holdfast process GROUP -- PROGRAM'), '.'));
    }
    const wanted = { group: page.value('group'), state: page.value('state') || '-' };
    const listed = wanted.group ? items.find((g) => g.group === wanted.group && choice(g).state === wanted.state) : items[0];
    const chosen = listed ?? (wanted.group && (await get('processors', wanted)).items[0]);
    return [
      card(null, table(groupColumns(place), items, { open: (g) => page.set({ ...choice(g), ...place }) }), steps(page, answer)),
      chosen ? details(page, chosen) : wanted.group && card(null, empty('That group is not known', 'It may have been removed. Choose one from the list.')),
    ];
  });
  return [heading('Processors', 'Your programs that handle the stored messages, as they report themselves.', refresh(page)), list];
}
