// Modal dialogs. The browser holds the focus inside, closes on Escape and gives the focus back.

import { fill, h } from './dom.js';
import { button, notice } from './parts.js';

let opened = 0;
let unread;

// outcomeRead waits while a change is under way or its outcome is shown. A change can end its own
// session, and a generated password is shown only once.
export const outcomeRead = () => unread;

// A reload may have replaced the control that opened a dialog.
function keepFocus(key) {
  const successor = key && document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (document.activeElement === document.body) (successor || document.querySelector('h1'))?.focus({ preventScroll: true });
}

// Closing a dialog would not stop its change, and would lose the outcome.
const isSaving = (element) => element.querySelector('form[aria-busy]') !== null;

export function dialog(title, ...content) {
  const id = `dialog-${++opened}`;
  const opener = document.activeElement?.dataset.key;
  const onclose = () => {
    element.remove();
    keepFocus(opener);
  };
  // A browser lets a page refuse only the first "cancel", so the key itself is stopped too.
  const hold = (event) => isSaving(element) && event.preventDefault();
  const element = h('dialog', { 'aria-labelledby': id, onclose, oncancel: hold, onkeydown: (event) => event.key === 'Escape' && hold(event) },
    h('header', null, h('h2', { id }, title), button('Close', () => isSaving(element) || element.close())),
    h('div.body', null, content));
  document.body.append(element);
  element.showModal();
  return element;
}

export function closeDialogs({ exceptSaving = false } = {}) {
  for (const element of document.querySelectorAll('dialog')) {
    if (!(exceptSaving && isSaving(element))) element.close();
  }
}

// change asks before it acts, and shows what act returns. A refusal leaves the form as it was typed.
export function change(page, { title, verb, isDangerous, act }, ...content) {
  const refusal = h('div');
  const submit = h(isDangerous ? 'button.danger' : 'button.primary', null, verb);
  const onsubmit = async (event) => {
    event.preventDefault();
    if (form.hasAttribute('aria-busy')) return;
    setSaving(true);
    fill(refusal, h('p.muted', null, 'Waiting for the answer. This cannot be called off.'));
    let release;
    unread = new Promise((resolve) => { release = resolve; });
    closed.then(release);
    try {
      const outcome = await act(Object.fromEntries(new FormData(form)));
      const done = button('Done', () => closeDialogs(), { class: 'primary' });
      fill(form, h('div.stack', { role: 'status' }, outcome), h('div.actions', null, done));
      done.focus();
    } catch (error) {
      fill(refusal, notice('bad', error.message));
      submit.scrollIntoView({ block: 'nearest' });
      release();
    }
    setSaving(false);
    closed.then(() => page.reload()).then(() => keepFocus());
  };
  const form = h('form.stack', { onsubmit }, content, refusal, h('div.actions', null, submit));
  const element = dialog(title, form);
  const closed = new Promise((resolve) => element.addEventListener('close', resolve));
  const setSaving = (isBusy) => {
    form.ariaBusy = isBusy ? 'true' : null;
    element.querySelector('header button').ariaDisabled = String(isBusy);
    element.setAttribute('closedby', isBusy ? 'none' : 'closerequest');
  };
  form.querySelector('input:not([readonly]), select, textarea')?.focus();
}
