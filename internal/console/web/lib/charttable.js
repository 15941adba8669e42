// A chart in words and tables, for those who cannot see it or want its figures.

import { runs, valuesOf } from './chartplot.js';
import { number, stamp } from './chartscale.js';
import { h, visible } from './dom.js';
import { count } from './format.js';
import { table } from './table.js';

const mostRows = 24;

const best = (buckets, isBetter) => buckets.reduce((found, bucket) => (isBetter(bucket, found) ? bucket : found));
export const least = (buckets) => best(buckets, (a, b) => a.min < b.min);
export const greatest = (buckets) => best(buckets, (a, b) => a.max > b.max);

const title = (line) => [h('bdi', null, line.label), line.note && h('small', null, h('bdi', null, line.note))];
const peak = (value, at, { unit = '' }) => [number(value) + unit, h('small', null, stamp(at))];
const ifAny = (label, cell) => ({ label, kind: 'number', cell: (line) => (line.buckets.length ? cell(line) : '—') });

const summaryColumns = [
  { label: 'Line', kind: 'wide', cell: title },
  { label: 'Values', kind: 'number', cell: (line) => count(line.buckets.reduce((total, bucket) => total + bucket.count, 0)) },
  ifAny('Least', (line) => peak(least(line.buckets).min, least(line.buckets).minAt, line)),
  ifAny('Greatest', (line) => peak(greatest(line.buckets).max, greatest(line.buckets).maxAt, line)),
  ifAny('Gaps', (line) => count(runs(line.buckets).length - 1)),
];

// course has each line's range in equal parts of the span, or at each stop if those are few.
function course({ since, until, lines, stops, unknown }) {
  const from = unknown?.until ?? since;
  const part = Math.ceil((until - from) / mostRows / 1000) * 1000;
  const evenly = () => Array.from({ length: Math.ceil((until - from) / part) }, (_, i) => from + i * part);
  const firsts = [...new Set(lines.flatMap((line) => line.buckets.map((bucket) => bucket.first)))].sort((a, b) => a - b);
  const starts = firsts.length <= mostRows ? firsts : evenly();
  const range = (line, i) => {
    const buckets = line.buckets.filter((bucket) => bucket.first >= starts[i] && bucket.first < (starts[i + 1] ?? Infinity));
    return buckets.length ? valuesOf({ min: least(buckets).min, max: greatest(buckets).max }, line) : 'no value';
  };
  const labelOf = (line) => (lines.some((other) => other !== line && other.label === line.label) ? `${line.label} on ${line.note}` : line.label);
  const columns = lines.map((line) => ({ label: visible(labelOf(line)), kind: 'reading', cell: (i) => range(line, i) }));
  return stops.length > 0 && table([{ label: 'From (UTC)', kind: 'label', cell: (i) => stamp(starts[i]) }, ...columns], [...starts.keys()]);
}

export const tables = (plot) => [table(summaryColumns, plot.lines), course(plot)];
