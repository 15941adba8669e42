import { isDeepStrictEqual } from 'node:util';
import { Timestamp } from 'mongodb';

// This covers the workers' clock differences, and the time from stamping storedAt to the commit.
const OVERLAP_MS = 5 * 60 * 1000;

// With these codes the server says that it cannot resume from a token.
const CHANGE_STREAM_FATAL_ERROR = 280;
const CHANGE_STREAM_HISTORY_LOST = 286;

class Invalidated extends Error {
  message = 'the collection was dropped or renamed';
}

// read passes each message to handle, and ends only with an error.
export async function read(messages, position, handle) {
  for (;;) {
    const from = position.token
      ? { startAfter: position.token }
      : { startAtOperationTime: await catchUp(messages, position, handle) };
    try {
      await follow(messages, position, handle, from);
    } catch (error) {
      if (!isTokenLost(error)) throw error;
      console.error(`cannot resume, so catching up by storedAt: ${error.message}`);
      position.token = undefined;
    }
  }
}

function isTokenLost(error) {
  return error instanceof Invalidated || [CHANGE_STREAM_HISTORY_LOST, CHANGE_STREAM_FATAL_ERROR].includes(error.code);
}

async function follow(messages, position, handle, from) {
  const stream = messages.watch([{ $match: { operationType: { $in: ['insert', 'invalidate'] } } }], from);
  try {
    let event = await stream.tryNext();
    console.error(`following ${messages.namespace}`);
    for (; ; event = await stream.tryNext()) {
      if (event?.operationType === 'invalidate') throw new Invalidated();
      if (event) {
        await handle(event.fullDocument);
        position.storedAt = event.fullDocument.storedAt;
      }
      // The token moves while no message comes, too. Saving it then keeps it from growing old.
      if (stream.bufferedCount() === 0 && !isDeepStrictEqual(stream.resumeToken, position.token)) {
        position.token = stream.resumeToken;
        await position.save();
      }
    }
  } finally {
    await stream.close();
  }
}

// catchUp handles what is stored already, and returns where the change stream must start. The
// session's query sees every write up to that time. A stream that is merely opened first would
// miss what is written, and not yet confirmed by a majority.
function catchUp(messages, position, handle) {
  return messages.db.client.withSession({ causalConsistency: true }, async (session) => {
    await messages.findOne({}, { session });
    const seen = session.operationTime;
    if (!seen) throw new Error('change streams need a replica set; start mongod with --replSet and run rs.initiate()');

    const since = { storedAt: { $gte: new Date(position.storedAt - OVERLAP_MS) } };
    const cursor = messages.find(since, { session, sort: { storedAt: 1 }, batchSize: 1000 });
    for await (const message of cursor) {
      await handle(message);
      position.storedAt = message.storedAt;
      if (cursor.bufferedCount() === 0) await position.save();
    }
    return new Timestamp({ t: seen.t, i: seen.i + 1 });
  });
}
