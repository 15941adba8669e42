// The latest messages of a filter, as they are stored.

import { address, events } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { plural, time } from '../lib/format.js';
import { badge, notice } from '../lib/parts.js';

const kept = 50;
// The console sends an event each second, and waits 5 s for a database that is silent.
const patience = 8000;
const retryPause = 3000;

// Feed is one connection. It does not recover: a new one takes its place, and keeps its rows.
class Feed {
  skipped = 0;
  heardAt = Date.now();
  #stopped = new AbortController();

  constructor(filter, left, rows) {
    this.rows = rows;
    this.key = address('', filter);
    const hear = ({ items, skipped, error }) => {
      this.add(items);
      // The first event starts with the last minute, of which it may leave some out.
      if (this.hasBegun) this.skipped += skipped;
      if (error) throw new Error(error);
      this.heardAt = Date.now();
      this.hasBegun = true;
    };
    events('messages/follow', filter, AbortSignal.any([left, this.#stopped.signal]), hear).catch((error) => this.stop(error.message));
  }

  // A feed overlaps with the one before it.
  add(rows) {
    const byKey = new Map([...rows, ...this.rows].map((row) => [row.document._id, row]));
    this.rows = [...byKey.values()].sort((a, b) => Date.parse(b.document.storedAt) - Date.parse(a.document.storedAt)).slice(0, kept);
  }

  stop(cause) {
    this.failure ??= { cause, at: Date.now() };
    this.#stopped.abort();
  }
}

export class Live {
  #page;
  #feed;
  // outage is why the rows are not live. It stays until a new feed has been heard.
  #outage;

  constructor(page) {
    this.#page = page;
  }

  stop() {
    this.#feed?.stop();
    [this.#feed, this.#outage] = [];
  }

  // look returns the rows, and a line that says whether they are live.
  look(filter) {
    if (this.#feed?.key !== address('', filter)) this.stop();
    let feed = this.#feed;
    if (feed && Date.now() - feed.heardAt > patience) feed.stop('the console has gone silent');
    if (feed?.failure) this.#outage = { cause: feed.failure.cause, since: this.#outage?.since ?? feed.heardAt };
    else if (feed?.hasBegun) this.#outage = null;
    if (!feed || (feed.failure && Date.now() - feed.failure.at > retryPause)) {
      feed = new Feed(filter, this.#page.left, feed?.rows ?? []);
      this.#feed = feed;
    }
    return { rows: feed.rows, state: this.#state(feed) };
  }

  #state({ hasBegun, skipped }) {
    if (this.#outage) return notice('bad', `Not live since ${time(this.#outage.since)} UTC: ${this.#outage.cause}\nTrying again…`);
    return h('p.muted', null, hasBegun ? badge('good', 'live') : badge('plain', 'connecting'), ` The latest ${kept} stay in view.`,
      skipped > 0 && ` ${plural(skipped, 'message')} came too fast to be shown.`);
  }
}
