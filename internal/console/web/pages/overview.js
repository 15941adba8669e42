import { h } from '../lib/dom.js';
import { count, plural, size, span, time } from '../lib/format.js';
import { badge, card, command, empty, figure, heading, link, name, notice, when } from '../lib/parts.js';
import { table } from '../lib/table.js';
import { pipeline, tone } from './pipeline.js';
import { Rates } from './rates.js';
import { heldMemory, shares } from './shares.js';

const state = { label: 'State', cell: (part) => badge(tone(part.state), part.state) };
const ifUp = (label, cell) => ({ label, kind: 'number', cell: (broker) => (broker.disk ? cell(broker) : '—') });

const brokerColumns = [
  { label: 'Broker', cell: (b) => h('strong', null, b.name) },
  state,
  { label: 'Address', cell: (b) => name(b.url) },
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
  { label: 'Host', cell: (w) => name(w.host) },
  { label: 'Seen (UTC)', cell: (w) => when(w.lastSeen) },
];

const memberColumns = [
  { label: 'Member', cell: (m) => name(m.name) },
  { label: 'State', cell: (m) => m.state },
  { label: 'Lag', kind: 'number', cell: (m) => span(m.lagSeconds) },
];

function verdict({ state, causes, warnings, at }) {
  return h('section.stack', null,
    h(`p.verdict.${state === 'ok' ? 'good' : 'bad'}`, null,
      h('strong', null, state === 'ok' ? 'Everything is running' : `Degraded: ${plural(causes.length, 'cause')}`),
      h('span', null, `${time(at)} UTC`)),
    causes.map((cause) => notice('cause', cause)),
    warnings.map((warning) => notice('warn', warning)));
}

function fleet({ devices, commands }) {
  return devices && commands && h('div.figures', null,
    figure(link('Devices online', '/devices', { online: true }), count(devices.online), `of ${count(devices.known)} that have connected`),
    figure(devices.silent ? link('Silent devices', '/devices', { silent: true }) : 'Silent devices', count(devices.silent), 'for longer than their role expects'),
    figure(link('Pending commands', '/commands', { state: 'pending' }), count(commands.pending), commands.pending > 0 && `the oldest for ${span(commands.oldestSeconds)}`));
}

export default function overview(page) {
  const rates = new Rates();
  const live = page.region(async (get) => {
    const report = await get('status');
    const { store, brokers, tenants, routes, workers } = report;
    rates.add(report);
    const isUnused = report.state === 'ok' && store.messages + store.failed + store.inbox === 0;
    const noWorkers = store.state === 'up' ? 'No worker has reported yet.' : 'The workers report through the database, which does not answer.';
    return [
      verdict(report),
      card('Pipeline', pipeline(report, rates.latest)),
      fleet(report),
      isUnused
        ? card(null, empty('No message has been stored yet', 'Send one with ', command('holdfast certs issue sensor-1 --tenant 1'), ' and ', command(`holdfast pub '{"temperature":21.5}'`)))
        : card('Messages a second', rates.chart()),
      card('Brokers', table(brokerColumns, brokers)),
      shares(tenants),
      h('div.pair', null,
        card('Routes', routes.length ? table(routeColumns, routes) : h('p.muted', null, 'No broker reports a route.')),
        card('Workers', workers.length ? table(workerColumns, workers) : h('p.muted', null, noWorkers))),
      store.members && card('Database members', table(memberColumns, store.members)),
    ];
  });
  live.classList.add('live');
  page.keepFresh(live, 2000);
  return [heading('Overview', 'The way from a device to the database, as it is now.'), live];
}
