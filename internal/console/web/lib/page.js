// A page keeps its state in the URL, and loads each of its regions by itself.

import { address, get } from './api.js';
import { fill, h } from './dom.js';
import { keepFresh } from './fresh.js';
import { notice } from './parts.js';
import { move } from './place.js';

export function navigate(url) {
  history.pushState(null, '', url);
  dispatchEvent(new PopStateEvent('popstate'));
}

// A page with several lists has a parameter for each, such as revokedCursor.
const isCursor = (name) => /cursor$/i.test(name);

export class Page {
  #regions = [];
  #left = new AbortController();

  constructor(session) {
    this.session = session;
    // tenant is set for a user who sees only that one.
    this.tenant = session.tenant;
    this.mayChange = session.role === 'admin';
    this.parameters = new URLSearchParams(location.search);
  }

  // left ends when the user leaves the page.
  get left() {
    return this.#left.signal;
  }

  leave() {
    this.#left.abort();
  }

  value(name) {
    return this.parameters.get(name) ?? '';
  }

  // pick returns some of the URL's parameters.
  pick(...names) {
    return Object.fromEntries(names.map((name) => [name, this.parameters.getAll(name)]));
  }

  // filter returns the URL's parameters without those that choose a page of the list.
  filter() {
    return this.pick(...[...this.parameters.keys()].filter((name) => !isCursor(name) && name !== 'limit'));
  }

  // set changes the URL, and reloads one region or all. A cursor belongs to its filter, so a change of the filter drops it.
  set(changes, region = this) {
    const isPaging = Object.keys(changes).every((name) => isCursor(name) || name === 'limit');
    const kept = [...this.parameters.keys()].filter((name) => isPaging || region !== this || !isCursor(name));
    const url = address(location.pathname, { ...this.pick(...kept), ...changes });
    if (url !== location.pathname + location.search) move(url);
    this.parameters = new URLSearchParams(location.search);
    return region.reload();
  }

  reload() {
    return Promise.all(this.#regions.map((region) => region.reload()));
  }

  // region shows what draw makes. Of two loads that overlap, only the later is shown.
  // Its triedAt is when a load last ended, and its updatedAt when one last succeeded.
  region(draw) {
    const element = h('div.region', null, h('p.loading', null, 'Loading…'));
    let latest;
    element.reload = async () => {
      latest?.abort();
      latest = new AbortController();
      const signal = AbortSignal.any([latest.signal, this.#left.signal]);
      element.setAttribute('aria-busy', 'true');
      let content;
      let isUpdated = false;
      try {
        content = await draw((path, parameters) => get(path, parameters, signal));
        isUpdated = true;
      } catch (error) {
        content = notice('bad', error.message);
      }
      if (signal.aborted) return;
      fill(element, content);
      element.removeAttribute('aria-busy');
      element.triedAt = Date.now();
      if (isUpdated) element.updatedAt = element.triedAt;
      element.dispatchEvent(new Event('drawn'));
    };
    this.#regions.push(element);
    return element;
  }

  // keepFresh reloads a region while isChanging holds. One that falls behind says so, and has the class "stale".
  keepFresh(region, milliseconds, isChanging = () => true) {
    keepFresh(region, milliseconds, isChanging, this.#left.signal);
  }
}
