// Finds the tenant of a message from its UUID, where that takes little work.

import { get } from '../lib/api.js';

const uuid = /^(?:urn:uuid:)?\{?([\da-f]{8})-?([\da-f]{4})-?([\da-f])[\da-f]{3}(?:-?[\da-f]{4}){2}[\da-f]{8}\}?$/i;
const minute = 60_000;
// No index has the ID alone. The database stops searching when the request is broken off.
const searchMilliseconds = 3000;

// places lists where to look, the cheapest first: a key, the minutes around the time in a UUID v7, and then all.
function places([, high, low, version], likely) {
  const made = parseInt(high + low, 16);
  const around = version === '7' && made < Date.now() + minute && { since: new Date(made - minute).toISOString(), until: new Date(made + 5 * minute).toISOString() };
  return [likely && ['messages', { tenant: likely }], around && ['messages', around], ['failed', {}], ['messages', {}]].filter(Boolean);
}

// tenantOf returns nothing if it cannot tell. Any other ID than a UUID is likely to be in several tenants.
export async function tenantOf(id, likely) {
  const parts = uuid.exec(id.trim());
  if (!parts) return null;
  const signal = AbortSignal.timeout(searchMilliseconds);
  for (const [path, filter] of places(parts, likely)) {
    const answer = await get(path, { ...filter, id, limit: 1 }, signal).catch(() => null);
    if (!answer) return null; // the trace itself says what is away
    const tenant = answer.items[0]?.document.tenant;
    if (tenant) return tenant;
  }
  return null;
}
