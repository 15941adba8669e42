// Draws the panels of a chart. Each has its own scale of values, and all share the axis of time.

import { number, timeTicks, valueScale } from './chartscale.js';
import { h, svg } from './dom.js';

const top = 8;
const axisHeight = 22;
const rightMargin = 8;
const digitWidth = 6.8;
// A line with this many pixels for each value marks every one.
const pixelsForMarks = 12;

const tenth = (n) => Math.round(n * 10) / 10;

function scaleOf({ lines, fromZero }) {
  const buckets = lines.flatMap((line) => line.buckets);
  if (!buckets.length && !fromZero) return { share: () => 0.5, ticks: [] };
  const [least, greatest] = fromZero ? [[0], [1]] : [[], []];
  return valueScale(Math.min(...least, ...buckets.map((b) => b.min)), Math.max(...greatest, ...buckets.map((b) => b.max)));
}

// corners are a bucket's least and greatest value, in the order in which they came.
function corners({ min, minAt, max, maxAt, first, last }) {
  if (min === max) return [[first, min], [last, min]];
  return minAt <= maxAt ? [[minAt, min], [maxAt, max]] : [[maxAt, max], [minAt, min]];
}

// runs cuts a line at its gaps.
export function runs(buckets) {
  const found = [];
  for (const bucket of buckets) {
    if (bucket.afterGap || !found.length) found.push([]);
    found.at(-1).push(bucket);
  }
  return found;
}

class Panel {
  #plot;
  #scale;
  #cursor = svg('g', { class: 'cursor' });
  #choice = svg('rect', { class: 'choice', y: top, width: 0 });
  #values;

  constructor(plot, panel, scale) {
    this.#plot = plot;
    this.#scale = scale;
    this.lines = panel.lines;
    this.#values = panel.lines.map(() => h('strong'));
    this.#choice.setAttribute('height', plot.height);
    const isEmpty = panel.lines.every((line) => !line.buckets.length);
    this.element = h('div.panel', null,
      h('ul.legend', null, panel.lines.map((line, i) => h(`li.${line.colour}`, null, h('bdi', null, line.label), ' ', this.#values[i], line.note && h('bdi.note', null, line.note)))),
      svg('svg', { height: top + plot.height + axisHeight, 'aria-hidden': 'true' },
        this.#axes(), this.#unknown(), panel.lines.map((line) => this.#line(line)),
        isEmpty && plot.unknown?.until !== plot.until && svg('text', { class: 'nothing', x: plot.left + plot.width / 2, y: top + plot.height / 2 }, 'No value is known in this span'),
        this.#choice, this.#cursor));
  }

  #y(value) {
    return tenth(top + this.#plot.height * (1 - this.#scale.share(value)));
  }

  #axes() {
    const plot = this.#plot;
    const bottom = top + plot.height;
    const fits = ({ at, label }) => plot.x(at) + (label.length * digitWidth) / 2 < plot.left + plot.width + rightMargin;
    return svg('g', { class: 'axes' },
      this.#scale.ticks.map(({ value, label }) => [
        svg('line', { x1: plot.left, x2: plot.left + plot.width, y1: this.#y(value), y2: this.#y(value) }),
        svg('text', { class: 'value', x: plot.left - 7, y: this.#y(value) }, label),
      ]),
      plot.ticks.map((tick) => [
        svg('line', { class: 'time', x1: plot.x(tick.at), x2: plot.x(tick.at), y1: top, y2: bottom + 4 }),
        fits(tick) && svg('text', { x: plot.x(tick.at), y: bottom + 17 }, tick.label),
      ]));
  }

  #unknown() {
    const { unknown, left, height } = this.#plot;
    if (!unknown) return null;
    const width = this.#plot.x(unknown.until) - left;
    return svg('g', { class: 'unknown' },
      svg('rect', { x: left, y: top, width, height }),
      width > unknown.label.length * digitWidth && svg('text', { x: left + width / 2, y: top + height / 2 }, unknown.label));
  }

  #line({ buckets, colour }) {
    const plot = this.#plot;
    const points = (run) => run.flatMap(corners).map(([at, value]) => `${plot.x(at)},${this.#y(value)}`).join(' ');
    const isSparse = buckets.length * pixelsForMarks <= plot.width;
    // A run of one bucket can be too short to see.
    const marked = isSparse ? buckets : runs(buckets).filter((run) => run.length === 1).flat();
    return svg('g', { class: `line ${colour}` },
      runs(buckets).map((run) => svg('polyline', { points: points(run) })),
      marked.map((bucket) => this.#marks(bucket, 2.2)));
  }

  #marks({ min, minAt, max, maxAt }, r) {
    const mark = (at, value) => svg('circle', { cx: this.#plot.x(at), cy: this.#y(value), r });
    return [mark(minAt, min), min !== max && mark(maxAt, max)];
  }

  // point shows the values at a time, or without one each line's summary. It returns them in words.
  point(at) {
    const plot = this.#plot;
    const found = this.lines.map((line) => at != null && plot.bucketAt(line, at));
    const texts = found.map((bucket, i) => {
      if (at == null) return this.lines[i].summary;
      return bucket ? valuesOf(bucket, this.lines[i]) : 'no value';
    });
    this.#values.forEach((element, i) => element.replaceChildren(texts[i] ?? ''));
    this.#cursor.replaceChildren(...(at == null ? [] : [
      svg('line', { x1: plot.x(at), x2: plot.x(at), y1: top, y2: top + plot.height }),
      ...found.map((bucket, i) => svg('g', { class: this.lines[i].colour }, bucket && this.#marks(bucket, 3.8))),
    ]));
    return this.lines.map((line, i) => `${line.label} ${texts[i]}`);
  }

  choose(from, to) {
    this.#choice.setAttribute('x', Math.min(from, to));
    this.#choice.setAttribute('width', Math.abs(to - from));
  }
}

export function valuesOf({ min, max }, { unit = '' }) {
  return (min === max ? number(min) : `${number(min)} to ${number(max)}`) + unit;
}

// Plot is one drawing of a chart, at one width.
export class Plot {
  constructor({ since, until, panels, unknown, resolution }, outerWidth) {
    const within = (line) => ({ ...line, buckets: line.buckets.filter((b) => b.first >= since && b.last <= until) });
    const shown = panels.map((panel) => ({ ...panel, lines: panel.lines.map(within) }));
    const scales = shown.map(scaleOf);
    const longestLabel = Math.max(3, ...scales.flatMap((scale) => scale.ticks.map((tick) => tick.label.length)));
    this.since = since;
    this.until = until;
    this.resolution = resolution;
    this.unknown = unknown?.until > since ? { ...unknown, until: Math.min(unknown.until, until) } : null;
    this.left = Math.ceil(longestLabel * digitWidth) + 10;
    this.width = Math.max(60, outerWidth - this.left - rightMargin);
    this.height = [170, 130][panels.length - 1] ?? 100;
    this.ticks = timeTicks(since, until, this.width);
    this.panels = shown.map((panel, i) => new Panel(this, panel, scales[i]));
    this.lines = shown.flatMap((panel) => panel.lines);
    // stops are the times that a cursor can stand on: one for each slice of the span that has a value.
    const slices = new Map(this.lines.flatMap((line) => line.buckets).map((b) => [Math.floor((b.first - since) / resolution), b.first]));
    this.stops = [...slices.values()].sort((a, b) => a - b);
  }

  x(at) {
    return tenth(this.left + ((at - this.since) / (this.until - this.since)) * this.width);
  }

  timeAt(x) {
    return Math.round(this.since + Math.min(1, Math.max(0, (x - this.left) / this.width)) * (this.until - this.since));
  }

  // snap moves a time to a stop that is near. In a gap it stays where it is.
  snap(at) {
    const reach = Math.max(this.resolution, ((this.until - this.since) / this.width) * 14);
    const nearest = this.stops.reduce((best, stop) => (Math.abs(stop - at) < Math.abs(best - at) ? stop : best), Infinity);
    return Math.abs(nearest - at) <= reach ? nearest : at;
  }

  bucketAt({ buckets }, at) {
    const slice = (time) => Math.floor((time - this.since) / this.resolution);
    return buckets.find((bucket) => slice(bucket.first) === slice(at));
  }
}
