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
// A tab sends the key of the session that it shows, so it never acts as a user who has logged in elsewhere since.
let ownKey = '';
// sharedKey is what this tab last saw in the storage.
let sharedKey = storedKey();

function storedKey() {
  try {
    return localStorage.sessionKey ?? '';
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
  sharedKey = storedKey();
}

// onOtherLogin hears when another tab has logged out or in. A tab that was asleep gets no event of the storage.
export function onOtherLogin(listener) {
  const check = () => {
    if (storedKey() === sharedKey) return;
    sharedKey = storedKey();
    listener();
  };
  for (const event of ['storage', 'visibilitychange', 'pageshow']) addEventListener(event, check);
}

// resume finds the session. A link's key is kept only if it works, so that a made-up link logs no one out.
export async function resume(linkKey) {
  const found = linkKey && (await read('session', null, linkKey));
  if (found?.role) {
    keepKey(linkKey);
    return found;
  }
  ownKey = storedKey();
  return get('session');
}

// The console ends a search after 30 s, and says so itself.
const readSeconds = 35;
const actionSeconds = 120;

// Unanswered is a request that may or may not have reached the console.
class Unanswered extends Error {}

// readBody, if it is given, takes the body of a success.
async function call(path, { readBody, ...options }, key) {
  let response;
  try {
    response = await fetch(`/api/v1/${path}`, { ...options, headers: { ...options.headers, 'Holdfast-Key': key } });
  } catch (error) {
    if (options.signal?.aborted) throw error;
    throw new Unanswered('The console does not answer. Check that it still runs, and your connection to it.');
  }
  if (response.ok && readBody) return readBody(response.body);
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  if (response.status === 401 && path !== 'login' && key === ownKey) loggedOut.dispatchEvent(new Event('change'));
  const failure = answer?.error ? new Error(answer.error) : new Unanswered(`The console's answer cannot be read (HTTP ${response.status}).`);
  throw Object.assign(failure, { status: response.status });
}

function within(seconds, answer) {
  return new Promise((resolve, reject) => {
    const late = () => reject(new Unanswered(`The console has not answered within ${seconds} s. Check that it still runs, and your connection to it.`));
    const timer = setTimeout(late, seconds * 1000);
    answer.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

function read(path, signal, key) {
  const ended = new AbortController();
  const answer = call(path, { signal: AbortSignal.any([ended.signal, signal].filter(Boolean)) }, key);
  return within(readSeconds, answer).catch((error) => {
    ended.abort();
    throw error;
  });
}

export function get(path, parameters, signal) {
  return read(address(path, parameters), signal, ownKey);
}

// events gives hear each server-sent event, and fails when they end. The browser's own EventSource cannot send the key.
export function events(path, parameters, signal, hear) {
  const readBody = async (body) => {
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = '';
    for (;;) {
      const { value } = await reader.read().catch(() => ({}));
      if (value == null) throw new Unanswered('the connection to the console has ended');
      const whole = (rest + value).split('\n\n');
      rest = whole.pop();
      for (const event of whole) hear(JSON.parse(event.slice('data: '.length)));
    }
  };
  return call(address(path, parameters), { signal, readBody }, ownKey);
}

// post does not break off a request that is late, since that would stop a long action halfway.
export async function post(path, body = {}) {
  const answer = call(path, { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) }, ownKey);
  if (path === 'login' || path === 'logout') return within(readSeconds, answer);
  try {
    return await within(actionSeconds, answer);
  } catch (error) {
    if (error instanceof Unanswered) error.message += '\nThe outcome is unknown: this may have been done, or may yet be. Look before you repeat it.';
    throw error;
  }
}
