// The client of the JSON API.

export const loggedOut = new EventTarget();

// address joins a path with the parameters that have a value.
export function address(path, parameters = {}) {
  const query = new URLSearchParams();
  for (const [name, values] of parameters instanceof URLSearchParams ? parameters : Object.entries(parameters)) {
    for (const value of [values].flat()) {
      if (value !== '' && value != null) query.append(name, value);
    }
  }
  return query.size ? `${path}?${query}` : path;
}

async function call(path, options) {
  let response;
  try {
    response = await fetch(`/api/v1/${path}`, options);
  } catch (error) {
    if (options.signal?.aborted) throw error;
    throw new Error('The console does not answer. Check that it still runs, and your connection to it.');
  }
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  if (response.status === 401 && path !== 'login') loggedOut.dispatchEvent(new Event('change'));
  throw new Error(answer?.error ?? `The console's answer cannot be read (HTTP ${response.status}).`);
}

export function get(path, parameters, signal) {
  return call(address(path, parameters), { signal });
}

export function post(path, body = {}) {
  return call(path, { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) });
}
