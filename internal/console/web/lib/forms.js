// Labelled controls, and the form that keeps a page's filter in its URL.

import { h, visible } from './dom.js';
import { navigate } from './page.js';
import { button } from './parts.js';

export const field = (label, control, hint) => h('label.field', null, h('span', null, label), control, hint && h('small', null, hint));

export function input(name, value, attributes) {
  return h('input', { name, value, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes });
}

// select takes [value, label] pairs. A value from the URL that is not among them is added, so that it is not lost.
export function select(name, value, choices, attributes) {
  const all = !value || choices.some(([choice]) => choice === value) ? choices : [...choices, [value, visible(value)]];
  return h('select', { name, ...attributes }, all.map(([choice, label]) => h('option', { value: choice, selected: choice === value }, label)));
}

export function chips(legend, name, chosen, choices, ...shortcuts) {
  return h('fieldset.chips', null, h('legend', null, legend, shortcuts),
    choices.map(([value, label]) => h('label', null, h('input', { type: 'checkbox', name, value, checked: chosen.includes(value) }), label)));
}

// textFilter leaves out the tenant for a user who has only one.
export function textFilter(page, name, label, placeholder) {
  return name === 'tenant' && page.tenant ? null : field(label, input(name, page.value(name), { placeholder }));
}

export const timeFilters = (page) => [textFilter(page, 'since', 'From (UTC)', '2h, 18:40, a date'), textFilter(page, 'until', 'Until (UTC)', 'now')];

// filterForm applies text on Enter, and a choice at once. resets are the parameters that a new filter makes void.
export function filterForm(page, controls, { resets = [], submit = 'Apply', below } = {}) {
  const apply = (event) => {
    event.preventDefault();
    const data = new FormData(form);
    const names = [...form.elements].map((element) => element.name).filter(Boolean);
    page.set(Object.fromEntries([...resets, ...names].map((name) => [name, data.getAll(name)])));
  };
  const onchange = (event) => event.target.matches('select, [type=checkbox]') && form.requestSubmit();
  const form = h('form.card.filter', { role: 'search', onsubmit: apply, onchange },
    h('div.fields', null, controls,
      h('div.actions', null, h('button.primary', null, submit), button('Clear', () => navigate(location.pathname)))),
    below);
  return form;
}
