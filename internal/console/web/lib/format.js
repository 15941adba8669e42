// Numbers, sizes and times for people. Times are UTC.

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });

export const count = (n) => whole.format(n);

export const plural = (n, noun, nouns = `${noun}s`) => `${count(n)} ${n === 1 ? noun : nouns}`;

export const rate = (n) => (n == null ? '…' : `${(n < 10 ? tenths : whole).format(n)}/s`);

export const percent = (ratio) => (ratio > 0 && ratio < 0.001 ? '<0.1%' : `${tenths.format(ratio * 100)}%`);

export function size(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${tenths.format(bytes / 1024 ** power)} ${units[power]}`;
}

export function span(seconds) {
  if (seconds > 0 && seconds < 1) return `${whole.format(seconds * 1000)} ms`;
  const [length, unit] = [[86400, 'd'], [3600, 'h'], [60, 'min']].find(([least]) => seconds >= least) ?? [1, 's'];
  return `${tenths.format(seconds / length)} ${unit}`;
}

export const time = (text) => (text ? new Date(text).toISOString().replace('T', ' ').replace(/\.\d+Z$/, '') : '');

// exactTime gives a fraction three digits. The API leaves out zeros at the end, and ".21" reads as 21 ms.
const milliseconds = (fraction) => fraction.padEnd(4, '0').slice(0, 4);
export const exactTime = (text) => (text ? `${text.replace('T', ' ').replace(/\.\d+/, milliseconds).replace('Z', '')} UTC` : '');

// sentence starts with a capital what the server words for a terminal.
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// words turns a name such as no_subscribers into "No subscribers".
export const words = (name) => sentence(name.replaceAll('_', ' ').replace(/\bid\b/, 'ID').replace(/\bqos\b/, 'QoS'));
