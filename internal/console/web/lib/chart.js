// A chart of values over time, with a cursor and zoom for mouse, touch and keyboard.

import { Plot } from './chartplot.js';
import { stamp } from './chartscale.js';
import { tables } from './charttable.js';
import { fill, h } from './dom.js';
import { button } from './parts.js';

const shortestSpan = 10;
// A shorter drag is a click or a tap.
const leastDrag = 8;
const keysHint = 'Drag to zoom. Keys: ← → read values, + − zoom, Shift ← → move, 0 resets.';

// A slot takes its content only once it is on the page. Until then the content stays where it is, and keeps the focus.
customElements.define('chart-slot', class extends HTMLElement {
  connectedCallback() {
    this.append(this.content);
  }
});

export class Chart {
  #element;
  #onZoom;
  #data;
  #plot;
  #width = 0;
  #cursor = null;
  #panels;
  #when = h('span.when');
  #spoken = h('p.unseen', { role: 'status' });
  #tables = h('div.stack');
  #details;

  // onZoom gets the span that the reader asks for, as {since, until}, or null for the first one.
  constructor(label, onZoom) {
    this.#onZoom = onZoom;
    this.#panels = h('div.panels', {
      tabindex: 0, role: 'application', 'aria-roledescription': 'chart', 'aria-label': `${label}. ${keysHint} A table follows.`, 'data-key': 'chart',
      onkeydown: (event) => this.#press(event),
      onpointerdown: (event) => this.#drag(event),
      onpointermove: (event) => this.#point(this.#plot?.snap(this.#plot.timeAt(this.#x(event)))),
      onpointerleave: (event) => event.pointerType === 'mouse' && this.#point(null),
    });
    this.#details = h('details', { ontoggle: () => this.#fillTables() }, h('summary', { 'data-key': 'chart table' }, 'Show as a table'), this.#tables);
    const tool = (text, act, name) => button(text, act, { 'data-key': `chart ${text}`, 'aria-label': name, title: name });
    this.#element = h('div.timechart', null,
      h('div.bar', null, this.#when, h('div.tools', null,
        tool('←', () => this.#move(-1), 'Earlier'), tool('→', () => this.#move(1), 'Later'),
        tool('Zoom in', () => this.#zoom(1 / 2)), tool('Zoom out', () => this.#zoom(2)), tool('Reset', () => onZoom(null)))),
      this.#panels, this.#spoken,
      h('div.foot', null, this.#details, h('small', { 'aria-hidden': 'true' }, keysHint)));
    // Drawing changes the height, which an observer must not do while it is being told.
    new ResizeObserver(() => requestAnimationFrame(() => this.#fit())).observe(this.#panels);
  }

  // show takes {since, until, resolution, panels, unknown}, with times in milliseconds. A panel is {lines, fromZero}, and a line
  // {label, note, colour, unit, summary, buckets}, with buckets as device/series has them. unknown, {until, label}, shades the span's start.
  show(data) {
    this.#data = data;
    this.#draw();
  }

  // slot is the chart's place in a region's next drawing.
  slot() {
    return Object.assign(h('chart-slot'), { content: this.#element });
  }

  #fit() {
    const width = this.#panels.clientWidth;
    if (!width || width === this.#width) return;
    this.#width = width;
    this.#draw();
  }

  #draw() {
    if (!this.#data) return;
    this.#plot = new Plot(this.#data, this.#width || 600);
    fill(this.#panels, this.#plot.panels.map((panel) => panel.element));
    this.#point(this.#cursor);
    this.#fillTables();
  }

  #fillTables() {
    fill(this.#tables, this.#details.open && this.#plot && tables(this.#plot));
  }

  #x(event) {
    return event.clientX - this.#panels.getBoundingClientRect().left;
  }

  // point returns the values in words.
  #point(at) {
    if (!this.#plot) return '';
    const { since, until, panels, lines } = this.#plot;
    this.#cursor = at != null && at >= since && at <= until ? at : null;
    const found = this.#cursor == null ? [] : lines.map((line) => this.#plot.bucketAt(line, at)).filter(Boolean);
    const [from, to] = found.length
      ? [Math.min(...found.map((bucket) => bucket.first)), Math.max(...found.map((bucket) => bucket.last))]
      : [this.#cursor ?? since, this.#cursor ?? until];
    const when = `${period(from, to, until - since)} UTC`;
    this.#when.textContent = when;
    this.#when.classList.toggle('pointed', this.#cursor != null);
    return `${when}: ${panels.flatMap((panel) => panel.point(this.#cursor)).join(', ')}`;
  }

  // The window hears the rest of a drag, since a live page moves the chart while it redraws.
  #drag(down) {
    if (!this.#plot || down.button !== 0 || !down.isPrimary) return;
    const from = this.#plot.timeAt(this.#x(down));
    const ended = new AbortController();
    const choose = (to) => this.#plot.panels.forEach((panel) => panel.choose(this.#plot.x(from), this.#plot.x(to)));
    const end = (event) => {
      ended.abort();
      choose(from);
      const to = this.#plot.timeAt(this.#x(event));
      if (event.type === 'pointerup' && Math.abs(this.#plot.x(to) - this.#plot.x(from)) >= leastDrag) this.#ask(Math.min(from, to), Math.max(from, to));
    };
    addEventListener('pointermove', (event) => choose(this.#plot.timeAt(this.#x(event))), { signal: ended.signal });
    for (const type of ['pointerup', 'pointercancel']) addEventListener(type, end, { signal: ended.signal });
    this.#point(this.#plot.snap(from));
  }

  #press(event) {
    if (!this.#plot || event.ctrlKey || event.metaKey || event.altKey) return;
    const { stops } = this.#plot;
    const read = (at) => { this.#spoken.textContent = this.#point(at ?? this.#cursor); };
    const act = {
      ArrowLeft: () => (event.shiftKey ? this.#move(-1) : read(stops.findLast((stop) => stop < (this.#cursor ?? Infinity)))),
      ArrowRight: () => (event.shiftKey ? this.#move(1) : read(stops.find((stop) => stop > (this.#cursor ?? -Infinity)))),
      Home: () => read(stops[0]),
      End: () => read(stops.at(-1)),
      Escape: () => this.#point(null),
      '+': () => this.#zoom(1 / 2),
      '=': () => this.#zoom(1 / 2),
      '-': () => this.#zoom(2),
      0: () => this.#onZoom(null),
    }[event.key];
    if (!act) return;
    event.preventDefault();
    act();
  }

  // zoom keeps the cursor in its place. Without one it keeps the middle, or the values if all lie to one side of that.
  #zoom(factor) {
    const { since, until, stops } = this.#plot;
    const middle = (since + until) / 2;
    const pivot = this.#cursor ?? Math.min(Math.max(middle, stops[0] ?? middle), stops.at(-1) ?? middle);
    this.#ask(pivot - (pivot - since) * factor, pivot + (until - pivot) * factor);
  }

  #move(direction) {
    const { since, until } = this.#plot;
    const shift = (direction * (until - since)) / 2;
    this.#ask(since + shift, until + shift);
  }

  // ask shows the new span at once with the values at hand, so that a second key goes on from it.
  #ask(from, to) {
    const unit = to - from > 60_000 ? 1000 : 1;
    const since = Math.floor(from / unit) * unit;
    const until = Math.max(Math.ceil(to / unit) * unit, since + shortestSpan);
    this.show({ ...this.#data, since, until });
    this.#spoken.textContent = `Showing ${period(since, until, until - since)} UTC`;
    this.#onZoom({ since, until });
  }
}

// period names a day only once, and gives milliseconds only in a short span.
function period(from, to, span) {
  const [start, end] = [from, to].map((at) => stamp(span > 60_000 ? Math.floor(at / 1000) * 1000 : at));
  if (start === end) return start;
  return `${start} to ${end.startsWith(start.slice(0, 11)) ? end.slice(11) : end}`;
}
