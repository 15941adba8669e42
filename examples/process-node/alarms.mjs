// Writes a file for each reading above 90 degrees. docs/process.md explains the protocol.
//
//   holdfast process alarms -- node alarms.mjs FOLDER
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const limit = 90;
const folder = process.argv[2];
if (!folder) {
  console.error('usage: holdfast process alarms -- node alarms.mjs FOLDER');
  process.exit(2);
}

class BadMessage extends Error {}

async function handle({ _id, topic, createdAt, body }) {
  const temperature = body?.temperature;
  if (temperature === undefined) return;
  if (typeof temperature !== 'number') throw new BadMessage('the temperature is no number');
  if (temperature <= limit) return;
  await mkdir(folder, { recursive: true });
  // A message can come again, with the same _id. It then writes the same file, and makes no second alarm.
  await writeFile(join(folder, `${_id}.json`), JSON.stringify({ topic, createdAt, temperature }), { flush: true });
}

let batch = [];
for await (const line of createInterface({ input: process.stdin })) {
  const { end, ...message } = JSON.parse(line);
  if (!end) {
    batch.push(message);
    continue;
  }
  try {
    for (const each of batch) await handle(each);
    console.log('done', end);
  } catch (error) {
    // A full disk is no message's fault, so it must set none aside.
    console.log(error instanceof BadMessage ? 'failed' : 'later', end, error.message);
  }
  batch = [];
}
