// Keeps a region up to date, and marks it while it is not.

import { h } from './dom.js';
import { time } from './format.js';

// patience is how late an update may be. The status itself waits 8 s for a database that is away.
const patience = 9000;
const checkEvery = 250;

function isSelected(region) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(region);
}

function cause(region) {
  if (region.hasAttribute('aria-busy')) return ' The console has yet to answer.';
  return isSelected(region) ? ' Updates wait while text is selected; click beside it to go on.' : '';
}

// keepFresh reloads a region while someone can see it and is not copying from it, until the signal ends that.
export function keepFresh(region, milliseconds, isChanging, signal) {
  if (signal.aborted) return;
  const note = h('p.notice.warn.staleness', { role: 'alert' });
  // restedAt is the last time at which the region needed no update.
  let restedAt = Date.now();

  const mark = () => {
    const isStale = Date.now() - Math.max(region.updatedAt ?? 0, restedAt) > milliseconds + patience;
    region.classList.toggle('stale', isStale);
    if (!isStale) return note.remove();
    const since = region.updatedAt ? `Out of date: not updated since ${time(region.updatedAt)} UTC.` : 'Nothing has loaded yet.';
    // A screen reader would repeat the same text each time it is set.
    if (note.textContent !== since + cause(region)) note.textContent = since + cause(region);
    if (!note.isConnected) region.prepend(note);
  };

  // The clock decides, and not a count of ticks, since timers stand still while a computer sleeps.
  const check = () => {
    if (!isChanging()) restedAt = Date.now();
    else if (!document.hidden && !isSelected(region) && !region.hasAttribute('aria-busy')) reloadIfDue();
    mark();
  };
  const reloadIfDue = () => Math.abs(Date.now() - (region.triedAt ?? 0)) >= milliseconds && region.reload();

  const timer = setInterval(check, Math.min(checkEvery, milliseconds));
  signal.addEventListener('abort', () => clearInterval(timer));
  document.addEventListener('visibilitychange', check, { signal });
  region.addEventListener('drawn', mark, { signal });
}
