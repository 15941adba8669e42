import { h } from '../lib/dom.js';
import { count, plural, sentence, size, span, time } from '../lib/format.js';
import { badge, card, command, empty, figure, heading, link, name, when } from '../lib/parts.js';
import { table } from '../lib/table.js';
import { about, pipeline, tone } from './pipeline.js';
import { Rates } from './rates.js';
import { heldMemory, shares } from './shares.js';

const state = { label: 'State', cell: (part) => badge(tone(part.state), part.state) };
const versionOf = ({ version }) => (version ? name(version) : h('span.muted', null, 'not reported'));
const ifUp = (label, cell) => ({ label, kind: 'number', cell: (broker) => (broker.disk ? cell(broker) : '—') });

const brokerColumns = [
  { label: 'Broker', cell: (b) => [h('strong', null, b.name), h('small', null, name(b.url))] },
  state,
  { label: 'Version', cell: (b) => (b.disk ? versionOf(b) : '—') },
  ifUp('Clients', (b) => count(b.clients)),
  ifUp('Connections', (b) => count(b.connections)),
  ifUp('Sessions', (b) => count(b.sessions)),
  ifUp('Journal', (b) => size(b.disk.usedBytes) + (b.disk.budgetBytes ? ` of ${size(b.disk.budgetBytes)}` : '')),
  ifUp('Disk free', (b) => size(b.disk.freeBytes)),
  { label: 'Memory held', kind: 'number', cell: heldMemory },
];

const routeColumns = [
  { label: 'Route', cell: (r) => h('strong', null, r.name) },
  { label: 'Broker', cell: (r) => r.broker },
  { label: 'Backlog', kind: 'number', cell: (r) => count(r.backlog) },
  { label: 'Lag', kind: 'number', cell: (r) => span(r.lagSeconds) },
  { label: 'Canary', kind: 'number', cell: ({ canary }) => (!canary ? '—' : canary.problem ? badge('bad', 'failed') : span(canary.roundTripSeconds)) },
  { label: 'Readers', kind: 'number', cell: (r) => (r.members?.length ? count(r.members.length) : badge('bad', 'none')) },
];

const workerColumns = [
  { label: 'Worker', cell: (w) => [h('strong', null, w.role), ' ', w.name] },
  state,
  { label: 'Version', cell: versionOf },
  { label: 'Host', cell: (w) => name(w.host) },
  { label: 'Seen (UTC)', cell: (w) => when(w.lastSeen) },
];

const memberColumns = [
  { label: 'Member', cell: (m) => name(m.name) },
  { label: 'State', cell: (m) => m.state },
  { label: 'Lag', kind: 'number', cell: (m) => span(m.lagSeconds) },
];

// The status is worded for a terminal. These commands of its advice have a page.
const pagesOfCommands = [
  ['holdfast failed', 'the page Failed', '/failed'], ['holdfast drops', 'the page Drops', '/drops'],
  ['holdfast devices --overdue', 'the page Devices', '/devices', { silent: true }], ['holdfast processors show', 'the page Processors', '/processors'],
];

function linkedNotice(kind, text) {
  const parts = sentence(text).split(/("holdfast [^"]*")/).map((part, i) => {
    const [, ...target] = (i % 2 && pagesOfCommands.find(([start]) => part.startsWith(start, 1))) || [];
    return target.length ? link(...target) : part;
  });
  return h(`p.notice.${kind}`, null, parts);
}

function headline({ state, causes, warnings, store }) {
  if (state !== 'ok') return ['bad', `Degraded: ${plural(causes.length, 'cause')}`];
  if (store.failed > 0) return ['warn', `Everything is running, but ${about(store.failedEstimated)}${plural(store.failed, 'message has', 'messages have')} failed`];
  return warnings.length ? ['warn', `Everything is running, with ${plural(warnings.length, 'warning')}`] : ['good', 'Everything is running'];
}

function verdict(report) {
  const [kind, text] = headline(report);
  return h('section.stack', null,
    h(`p.verdict.${kind}`, null, h('strong', null, text), h('span', null, `Console ${report.version} · ${time(report.at)} UTC`)),
    report.causes.map((cause) => linkedNotice('cause', cause)),
    report.warnings.map((warning) => linkedNotice('warn', warning)));
}

const estimates = (store) => (store.messagesEstimated || store.failedEstimated) && h('p.muted', null,
  "A count with “about” is MongoDB's estimate, which can stay too low after a crash of the database. ", link('An audit', '/audit'), ' shows whether a message is missing.');

function fleet({ devices, commands }) {
  return devices && commands && h('div.figures', null,
    figure(link('Devices online', '/devices', { online: true }), count(devices.online), `of ${count(devices.known)} that have connected`),
    figure(devices.silent ? link('Silent devices', '/devices', { silent: true }) : 'Silent devices', count(devices.silent), 'for longer than their role expects'),
    figure(link('Pending commands', '/commands', { state: 'pending' }), count(commands.pending), commands.pending > 0 && `the oldest for ${span(commands.oldestSeconds)}`));
}

export default function overview(page) {
  const rates = new Rates();
  const live = page.region(async (get) => {
    const [report] = await Promise.all([get('status'), rates.load(get)]);
    const { store, brokers, tenants, routes, workers } = report;
    const isUnused = report.state === 'ok' && store.messages + store.failed + store.inbox === 0;
    const noWorkers = store.state === 'up' ? 'No worker has reported yet.' : 'The workers report through the database, which does not answer.';
    return [
      verdict(report),
      card('Pipeline', pipeline(report, rates.latest), estimates(store)),
      fleet(report),
      isUnused
        ? card(null, empty('No message has been stored yet', 'Send one with ', command('holdfast certs issue sensor-1 --tenant 1'), ' and ', command(`holdfast pub '{"temperature":21.5}'`)))
        : card('Messages a second, over the last hour', rates.chart()),
      card('Brokers', table(brokerColumns, brokers)),
      shares(tenants),
      h('div.pair', null,
        card('Routes', routes.length ? table(routeColumns, routes) : h('p.muted', null, 'No broker reports a route.')),
        card('Workers', workers.length ? table(workerColumns, [...workers, ...report.consoles]) : h('p.muted', null, noWorkers))),
      store.members && card('Database members', table(memberColumns, store.members)),
    ];
  });
  live.classList.add('live');
  page.keepFresh(live, 2000);
  return [heading('Overview', 'The way from a device to the database, as it is now.'), live];
}
