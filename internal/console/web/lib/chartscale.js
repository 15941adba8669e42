// The scales of a chart, and the text of its times and values. Times are milliseconds since 1970, shown in UTC.

const second = 1000;
export const minute = 60 * second;
export const hour = 60 * minute;
export const day = 24 * hour;
const month = 30 * day;

const times = (unit, ...factors) => factors.map((factor) => factor * unit);
const timeSteps = [
  ...times(1, 1, 2, 5, 10, 20, 50, 100, 200, 500), ...times(second, 1, 2, 5, 10, 15, 30), ...times(minute, 1, 2, 5, 10, 15, 30),
  ...times(hour, 1, 2, 3, 6, 12), ...times(day, 1, 2, 7, 14), ...times(month, 1, 3, 6, 12, 24, 60, 120, 240, 600),
];

const iso = (at) => new Date(at).toISOString();
const dayAndMonth = new Intl.DateTimeFormat('en-GB', { day: 'numeric', month: 'short', timeZone: 'UTC' });
const monthAndYear = new Intl.DateTimeFormat('en-GB', { month: 'short', year: 'numeric', timeZone: 'UTC' });

// stamp is also a form that the API reads.
export const stamp = (at) => iso(at).replace('T', ' ').replace(/(\.000)?Z$/, '');

function tickLabel(at, step) {
  if (step >= month) return monthAndYear.format(at);
  if (at % day === 0) return dayAndMonth.format(at);
  return iso(at).slice(11, step >= minute ? 16 : step >= second ? 19 : 23);
}

function monthTicks(since, until, months) {
  const start = new Date(since);
  const ticks = [];
  for (let n = Math.ceil(start.getUTCMonth() / months) * months; ; n += months) {
    const at = new Date(0).setUTCFullYear(start.getUTCFullYear(), n, 1);
    if (at > until) return ticks;
    if (at >= since) ticks.push(at);
  }
}

function multiples(from, to, step) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.max(0, Math.floor(to / step) - first + 1) }, (_, i) => (first + i) * step);
}

// timeTicks gives round times with their labels, as many as fit a width in pixels.
export function timeTicks(since, until, width) {
  const room = until - since < 10 * second ? 105 : 72;
  const step = timeSteps.find((length) => ((until - since) / length) * room <= width) ?? timeSteps.at(-1);
  const ticks = step >= month ? monthTicks(since, until, step / month) : multiples(since, until, step);
  return ticks.map((at) => ({ at, label: tickLabel(at, step) }));
}

function written(value, digits) {
  const magnitude = Math.abs(value);
  const isPlain = magnitude === 0 || (magnitude >= 1e-4 && magnitude < 1e16);
  return (value || 0).toLocaleString('en', { notation: isPlain ? 'standard' : 'scientific', maximumSignificantDigits: digits }).replace('E', 'e');
}

// number keeps all digits of a whole number, and hides the noise of a 32-bit float.
export function number(value) {
  if (Number.isInteger(value)) return written(value, Math.abs(value) < 1e16 ? 16 : 7);
  return written(value, [6, 7, 8, 9].find((digits) => Math.fround(value.toPrecision(digits)) === value) ?? 12);
}

// valueScale gives round ticks, and the share of the height at which a value lies. It reckons in halves, since the
// distance between two numbers can be too large for one.
export function valueScale(least, greatest) {
  const magnitude = Math.max(Math.abs(least), Math.abs(greatest));
  const half = greatest / 2 - least / 2;
  if (half <= magnitude * 1e-15 || half < 1e-300) {
    return { share: () => 0.5, ticks: [{ value: greatest, label: number(greatest) }] };
  }
  const rough = half / 2;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const low = Math.max(-Number.MAX_VALUE, Math.min(least, Math.floor(least / step) * step));
  const high = Math.min(Number.MAX_VALUE, Math.max(greatest, Math.ceil(greatest / step) * step));
  const digits = Math.min(17, Math.max(1, Math.ceil(Math.log10(magnitude / step)) + 2));
  const slack = step / 1000;
  const ticks = multiples(Math.max(-Number.MAX_VALUE, low - slack), Math.min(Number.MAX_VALUE, high + slack), step);
  return {
    share: (value) => (value / 2 - low / 2) / (high / 2 - low / 2),
    ticks: ticks.filter(Number.isFinite).map((value) => ({ value, label: written(value, digits) })),
  };
}
