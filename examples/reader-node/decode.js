import { gunzipSync } from 'node:zlib';
import { decode as decodeCBOR, Tag } from 'cbor2';

// This is Holdfast's own limit. A lenient route can hold a payload that unpacks to far more.
const MAX_UNPACKED = 4 << 20;
const TAG_UUID = 37;

// decode goes by the bytes, because a sender need not declare gzip or JSON.
export function decode(payload) {
  const startsWith = (bytes, ...mark) => mark.every((byte, i) => bytes[i] === byte);
  let body = startsWith(payload, 0x1f, 0x8b) ? gunzipSync(payload, { maxOutputLength: MAX_UNPACKED }) : payload;
  if (startsWith(body, 0xff, 0xfe)) return JSON.parse(new TextDecoder('utf-16le').decode(body));
  if (startsWith(body, 0xfe, 0xff)) return JSON.parse(new TextDecoder('utf-16be').decode(body));
  if (startsWith(body, 0xef, 0xbb, 0xbf)) body = body.subarray(3);
  const first = body.find((byte) => !' \t\r\n'.includes(String.fromCharCode(byte)));
  return first === '{'.charCodeAt(0) ? JSON.parse(new TextDecoder().decode(body)) : decodeCBOR(body);
}

// printable replaces what CBOR has and JSON lacks. A reader that prints no JSON needs none of it.
export function printable(value) {
  if (value instanceof Tag) {
    if (value.tag !== TAG_UUID || !(value.contents instanceof Uint8Array) || value.contents.length !== 16) {
      return printable(value.contents);
    }
    return Buffer.from(value.contents).toString('hex').replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  }
  if (typeof value === 'bigint') return value.toString();
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  if (value === null || typeof value !== 'object' || value instanceof Date) return value ?? null;
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, item]) => [String(key), printable(item)]));
  if (Object.getPrototypeOf(value) === Object.prototype) return printable(new Map(Object.entries(value)));
  return Symbol.iterator in value ? Array.from(value, printable) : String(value);
}
