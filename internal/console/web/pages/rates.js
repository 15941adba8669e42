// Rates from the counters of successive status reports, and their chart.

import { h, svg } from '../lib/dom.js';
import { rate, span } from '../lib/format.js';

const windowSeconds = 120;
const series = ['received', 'stored', 'dropped'];

// The built-in routes, whose names start with an underscore, pass the inbox by.
const carriesMessages = (route) => !route.name.startsWith('_');

// growth adds up the counters that both lists have. One that went back has restarted, and counts as still.
function growth(before, after, key, counter) {
  const old = new Map(before.map((item) => [key(item), counter(item)]));
  return after.reduce((total, item) => total + Math.max(0, counter(item) - (old.get(key(item)) ?? Infinity)), 0);
}

export class Rates {
  #previous;
  #points = [];
  latest = {};

  add(report) {
    const before = this.#previous;
    this.#previous = report;
    const at = Date.parse(report.at) / 1000;
    const seconds = before && at - Date.parse(before.at) / 1000;
    if (!(seconds > 0)) return;
    const answered = (r) => r.brokers.filter((broker) => broker.disk);
    const ofBrokers = (counter) => growth(answered(before), answered(report), (b) => b.name, counter) / seconds;
    const stores = (r) => (r.store.state === 'up' ? [r.store] : []);
    const ofStore = (counter) => growth(stores(before), stores(report), (s) => s.kind, counter) / seconds;
    // Retention shrinks the collections, so what it took is added back.
    const stored = (s) => s.messages + s.pruned;
    const processed = (s) => stored(s) + s.failed + s.prunedFailed + s.duplicates;
    this.latest = {
      at,
      received: ofBrokers((b) => b.received),
      dropped: ofBrokers((b) => b.dropped),
      read: growth(before.routes, report.routes.filter(carriesMessages), (r) => `${r.broker} ${r.name}`, (r) => r.position) / seconds,
      queued: ofStore((s) => processed(s) + s.inbox),
      processed: ofStore(processed),
      stored: ofStore(stored),
    };
    this.#points = [...this.#points.filter((point) => point.at >= at - windowSeconds), this.latest];
  }

  chart() {
    const points = this.#points;
    const top = Math.max(1, ...points.flatMap((point) => series.map((name) => point[name])));
    const seconds = points.length > 1 ? this.latest.at - points[0].at : 0;
    const line = (name) => points.map((point) => `${((point.at - points[0].at) / seconds) * 100},${98 - (point[name] / top) * 90}`).join(' ');
    return h('div.chart', null,
      h('ul.legend', null,
        series.map((name) => h(`li.${name}`, null, `${name} `, h('strong', null, rate(this.latest[name])))),
        h('li.scale', null, seconds ? `last ${span(Math.round(seconds))}, up to ${rate(top)}` : 'measuring…')),
      svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' },
        seconds > 0 && [
          svg('polygon', { class: 'stored', points: `0,100 ${line('stored')} 100,100` }),
          series.map((name) => svg('polyline', { class: name, points: line(name) })),
        ]));
  }
}
