// The picture of the pipeline: its stages from left to right, and the rates between them.

import { h } from '../lib/dom.js';
import { count, plural, rate, span } from '../lib/format.js';
import { badge } from '../lib/parts.js';

const tones = { up: 'good', starting: 'warn', degraded: 'warn', refusing: 'warn', down: 'bad', silent: 'bad' };

export const tone = (state) => tones[state] ?? 'plain';

const sum = (list, value) => list.reduce((total, item) => total + value(item), 0);

function node(title, state, lines, href, ownTone) {
  return h(`${href ? 'a' : 'div'}.node.${ownTone || tone(state)}`, { href, 'data-key': href && title },
    h('strong', null, title),
    state && badge(tone(state), state),
    lines.filter(Boolean).map((line) => h('span', null, line)));
}

function brokerNode(broker, routes) {
  // A broker's reports of its devices are no one's messages.
  const own = routes.filter((route) => route.broker === broker.name && route.name !== '_presence');
  const lines = [`${count(sum(own, (r) => r.backlog))} waiting`, `lag ${span(Math.max(0, ...own.map((r) => r.lagSeconds)))}`];
  return node(`Broker ${broker.name}`, broker.state, broker.disk ? lines : [], '/channels');
}

function workerNode(title, { workers, store }) {
  if (store.state !== 'up') return node(title, 'unknown', []);
  const running = workers.filter((w) => w.role === title.toLowerCase() && w.state !== 'stopped' && w.state !== 'silent');
  const state = running.length ? (running.find((w) => w.state !== 'up')?.state ?? 'up') : 'down';
  return node(title, state, [`${running.length} running`]);
}

const stage = (...nodes) => h('li.stage', null, nodes);

const flow = (perSecond, prefix) => h(perSecond > 0 ? 'li.flow.moving' : 'li.flow', null, h('span', null, prefix, rate(perSecond)));

export const about = (isEstimate) => (isEstimate ? 'about ' : '');

export function pipeline(report, rates) {
  const { brokers, routes, store } = report;
  const stored = (...lines) => (store.state === 'up' ? lines : []);
  const dropped = sum(brokers, (b) => b.dropped);
  return h('ol.pipeline', null,
    stage(
      node('Clients', null, [`${count(sum(brokers, (b) => b.clients))} connected`], '/sessions'),
      node('Drops', null, [`${count(dropped)} since start`, rates.dropped > 0 && rate(rates.dropped)], '/drops')),
    rates.receivedInPart == null ? flow(rates.received) : flow(rates.receivedInPart, '≥ '),
    stage(brokers.map((broker) => brokerNode(broker, routes))),
    flow(rates.read),
    stage(workerNode('Ingest', report)),
    flow(rates.queued),
    stage(node('Inbox', store.state, stored(`${count(store.inbox)} waiting`, `lag ${span(store.lagSeconds)}`)), workerNode('Heartbeat', report)),
    flow(rates.processed),
    stage(workerNode('Dedupe', report)),
    flow(rates.stored),
    stage(
      node('Messages', store.state, stored(`${about(store.messagesEstimated)}${count(store.messages)} stored`, plural(store.duplicates, 'duplicate')), '/messages'),
      node('Failed', null, stored(about(store.failedEstimated) + plural(store.failed, 'entry', 'entries')), '/failed', store.failed > 0 && 'warn')));
}
