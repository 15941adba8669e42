// The small parts that pages are made of.

import { address } from './api.js';
import { h } from './dom.js';
import { sentence, time } from './format.js';
import { mayOpen } from './reach.js';

export function heading(title, purpose, ...actions) {
  return h('header.heading', null,
    h('div', null, h('h1', { tabindex: -1 }, title), h('p', null, purpose)),
    h('div.actions', null, actions));
}

export const button = (label, onclick, attributes) => h('button', { type: 'button', onclick, ...attributes }, label);

export const refresh = (target, label = 'Refresh') => button('Refresh', () => target.reload(), { 'aria-label': label });

export const link = (label, path, parameters) => h('a', { href: address(path, parameters), 'data-key': address(path, parameters) }, label);

// linkButton is left out for a user who does not have its page.
export function linkButton(label, path, parameters) {
  if (!mayOpen(path)) return null;
  const element = link(label, path, parameters);
  element.classList.add('button');
  return element;
}

// name shows a stranger's text, which may be long or run from right to left.
export const name = (text) => (text ? h('bdi.name', null, text) : h('span.muted', null, '—'));

export const when = (text) => text && h('time', { datetime: text }, time(text));

export const badge = (tone, label) => h(`span.badge.${tone}`, null, label);

export const notice = (tone, text) => h(`p.notice.${tone}`, { role: tone === 'bad' ? 'alert' : null }, sentence(text));

// problems names the sources that an answer lacks.
export const problems = (answer) => answer.problems.map((text) => notice('warn', text));

export const empty = (title, ...advice) => h('div.empty', null, h('strong', null, title), h('p', null, advice));

// nothing is empty for a list, which must not be called empty while one of its sources is away.
export function nothing(answer, title, ...advice) {
  return answer.problems.length ? empty('Nothing to show from what answered', 'The notice above says what is missing.') : empty(title, advice);
}

export const command = (text) => h('code', null, text);

export const card = (title, ...content) => h('section.card', null, title && h('h2', null, title), content);

export const figure = (label, value, note) => h('div.card.figure', null, h('span', null, label), h('strong', null, value), note && h('small', null, note));

// facts lists the [label, value] pairs that have a value.
export function facts(title, pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return known.length > 0 && h('section.facts', null,
    title && h('h3', null, title),
    h('dl', null, known.map(([label, value]) => [h('dt', null, label), h('dd', null, value)])));
}
