// The history, and the reader's place on each page in it.

// moved tells of a new address of the same page.
export const moved = new EventTarget();

const places = new Map();
let shown = location.href;

// The browser would restore the position before the regions have loaded.
history.scrollRestoration = 'manual';

// notePlace remembers where the reader is on what is still shown, once the address has changed.
export function notePlace() {
  places.set(shown, { top: scrollY, key: document.activeElement?.dataset.key });
  shown = location.href;
}

// returnToPlace waits for the page to load, and leaves alone a reader who has scrolled or gone on meanwhile.
export async function returnToPlace(loaded) {
  const url = location.href;
  const place = places.get(url);
  await loaded;
  if (!place || location.href !== url || scrollY > 0) return;
  scrollTo(0, place.top);
  if (place.key) document.querySelector(`main [data-key="${CSS.escape(place.key)}"]`)?.focus({ preventScroll: true });
}

// move gives the present page a new address.
export function move(url) {
  history.pushState(null, '', url);
  notePlace();
  moved.dispatchEvent(new Event('change'));
}
