// The last hour's rates, which the console samples by itself, and their chart.

import { Chart } from '../lib/chart.js';
import { minute } from '../lib/chartscale.js';
import { rate } from '../lib/format.js';
import { notice } from '../lib/parts.js';

const lines = [
  { key: 'received', label: 'received', colour: 'received' },
  { key: 'receivedInPart', label: 'received by the brokers that answered', colour: 'partly', isRare: true },
  { key: 'stored', label: 'stored', colour: 'stored' },
  { key: 'dropped', label: 'dropped', colour: 'dropped' },
];

// After this many intervals without a sample, the last one no longer tells the present.
const freshFor = 3;
// A console that has run for less than an hour shows that time, and at least this much.
const shortestWindow = 2 * minute;

function bucketsOf(points, key) {
  return points.flatMap((point, i) => {
    const [at, value] = [Date.parse(point.at), point[key]];
    return value == null ? [] : { first: at, last: at, count: 1, min: value, minAt: at, max: value, maxAt: at, afterGap: points[i - 1]?.[key] == null };
  });
}

export class Rates {
  #points = [];
  #hour;
  #zoom = null;
  #problem;
  #chart = new Chart('Messages a second', (to) => {
    this.#zoom = to;
    this.#show();
  });

  latest = {};

  // load asks only for what is new. Its failure leaves the rest of the page standing.
  async load(get) {
    try {
      this.#add(await get('rates', { after: this.#points.at(-1)?.at }));
      this.#problem = null;
    } catch (error) {
      this.#problem = error.message;
      this.latest = {};
    }
  }

  #add({ since, until, intervalSeconds, points }) {
    const hour = { since: Date.parse(since), until: Date.parse(until), interval: intervalSeconds * 1000 };
    const firstNew = points.length ? Date.parse(points[0].at) : Infinity;
    this.#points = [...this.#points.filter(({ at }) => Date.parse(at) >= hour.since && Date.parse(at) < firstNew), ...points];
    hour.begun = this.#points.length ? Date.parse(this.#points[0].at) - hour.interval : hour.until;
    hour.since = Math.max(hour.since, Math.min(hour.begun, hour.until - shortestWindow));
    this.#hour = hour;
    const last = this.#points.at(-1);
    this.latest = last && hour.until - Date.parse(last.at) <= freshFor * hour.interval ? last : {};
  }

  // span keeps a zoom within the hour.
  #span() {
    const [hour, zoom] = [this.#hour, this.#zoom];
    if (!zoom || zoom.until - zoom.since >= hour.until - hour.since) return hour;
    const shift = Math.max(0, hour.since - zoom.since) - Math.max(0, zoom.until - hour.until);
    return { since: zoom.since + shift, until: zoom.until + shift };
  }

  #show() {
    const { since, until } = this.#span();
    const drawn = lines
      .map((line) => ({ ...line, unit: '/s', summary: line.key in this.latest ? rate(this.latest[line.key]) : '', buckets: bucketsOf(this.#points, line.key) }))
      .filter((line) => !line.isRare || line.buckets.length > 0);
    this.#chart.show({ since, until, resolution: 1, unknown: { until: this.#hour.begun, label: 'Before this console started' }, panels: [{ fromZero: true, lines: drawn }] });
  }

  chart() {
    if (this.#problem) return notice('bad', this.#problem);
    this.#show();
    return this.#chart.slot();
  }
}
