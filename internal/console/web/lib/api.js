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

// The cookie reaches every port of this host, so it counts only with a key that this origin alone can read.
let ownKey = '';

function storedKey() {
  try {
    return localStorage.sessionKey ?? ownKey;
  } catch {
    return ownKey;
  }
}

export function keepKey(key) {
  ownKey = key;
  try {
    localStorage.sessionKey = key;
  } catch {
    // A browser that allows no storage stays logged in until the page is loaded again.
  }
}

// resume finds the session. A link's key is kept only if it works, so that a made-up link logs no one out.
export async function resume(linkKey) {
  const found = linkKey && (await call('session', {}, linkKey));
  if (!found?.role) return get('session');
  keepKey(linkKey);
  return found;
}

async function call(path, options, key = storedKey()) {
  let response;
  try {
    response = await fetch(`/api/v1/${path}`, { ...options, headers: { ...options.headers, 'Holdfast-Key': key } });
  } catch (error) {
    if (options.signal?.aborted) throw error;
    throw new Error('The console does not answer. Check that it still runs, and your connection to it.');
  }
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  if (response.status === 401 && path !== 'login') loggedOut.dispatchEvent(new Event('change'));
  const failure = new Error(answer?.error ?? `The console's answer cannot be read (HTTP ${response.status}).`);
  throw Object.assign(failure, { status: response.status });
}

export function get(path, parameters, signal) {
  return call(address(path, parameters), { signal });
}

export function post(path, body = {}) {
  return call(path, { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) });
}
