// Shows a message's payload. Its JSON stays text throughout, since parsing would round 64-bit integers.

import { h } from './dom.js';
import { size } from './format.js';
import { facts, name, notice } from './parts.js';

const tokens = /"(?:[^"\\]|\\.)*"?:?|[{[][\]}]?|[\]},]|[^"{}[\],\s]+/g;

function indented(json) {
  const pre = h('pre.payload', { tabindex: 0 });
  let depth = 0;
  const line = () => `\n${'  '.repeat(depth)}`;
  for (const [token] of json.matchAll(tokens)) {
    if (token === '{' || token === '[') {
      depth++;
      pre.append(token + line());
    } else if (token === '}' || token === ']') {
      depth--;
      pre.append(line() + token);
    } else if (token === ',') {
      pre.append(token + line());
    } else if (token.endsWith('":')) {
      pre.append(h('span.key', null, token), ' ');
    } else {
      pre.append(h(token.startsWith('"') ? 'span.text' : 'span.literal', null, token));
    }
  }
  return pre;
}

function hexDump(base64) {
  const bytes = atob(base64);
  const lines = [];
  for (let at = 0; at < bytes.length; at += 16) {
    const line = [...bytes.slice(at, at + 16)];
    const hex = line.map((c) => c.charCodeAt(0).toString(16).padStart(2, '0')).join(' ');
    lines.push(`${at.toString(16).padStart(4, '0')}  ${hex.padEnd(47)}  ${line.join('').replace(/[^ -~]/g, '.')}`);
  }
  return h('pre.payload.bytes', { tabindex: 0 }, lines.join('\n'));
}

// plainText returns a payload that is text, and else nothing. Its last character may be cut.
export function plainText({ document: { payload }, cut }) {
  const bytes = Uint8Array.from(atob(payload), (c) => c.charCodeAt(0));
  const text = new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes, { stream: cut });
  return /[^\P{Cc}\t\r\n]|\ufffd/u.test(text) ? undefined : text;
}

// The ID and the time have columns of their own, and would leave no room for the readings.
const idAndTime = /^"[ic]":/;

function readings(json) {
  const members = [''];
  let depth = 0;
  for (const [token] of json.slice(0, 1000).matchAll(tokens)) {
    if (token === '}' || token === ']') depth--;
    if (depth === 1 && token === ',') members.push('');
    else if (depth > 0) members[members.length - 1] += token;
    if (token === '{' || token === '[') depth++;
  }
  const rest = members.filter((member) => !idAndTime.test(member));
  return rest.length === 0 ? json : `{${rest.join(', ')}${depth > 0 ? '…' : '}'}`;
}

export function preview({ readable, payloadBytes }) {
  return h('bdi.name.preview', null, readable ? readings(readable).slice(0, 160) : `${size(payloadBytes)}, not readable`);
}

// payloadDetails shows text, if that is given, in place of the decoded payload. listings are the commands that print all of it.
export function payloadDetails({ document: { payload, properties }, readable, unreadable, payloadBytes, cut }, { text, listings = ['messages', 'failed'] } = {}) {
  const decoded = text ? h('pre.payload', { tabindex: 0 }, text) : readable && indented(readable);
  return [
    facts('User properties', (properties ?? []).map(([key, value]) => [name(key), name(value)])),
    h('section.stack', null,
      h('h3', null, `Payload, ${size(payloadBytes)}`),
      cut && notice('warn', `Only the start is shown. For all of it, run ${listings.map((listing) => `"holdfast ${listing} --json"`).join(' or ')}.`),
      decoded || h('p.muted', null, text === '' ? 'It is empty.' : `It cannot be decoded: ${unreadable}`),
      payload && h('details', { open: !decoded }, h('summary', null, 'Bytes as published'), hexDump(payload))),
  ];
}

export const source = ({ broker, offset } = {}) => broker && `broker ${broker}${offset == null ? '' : `, offset ${offset}`}`;
