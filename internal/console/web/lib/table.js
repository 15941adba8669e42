// Tables, which become lists of cards on a phone, and wherever they do not fit.

import { h } from './dom.js';
import { count } from './format.js';
import { button } from './parts.js';

// A column has a label and a cell, and may have a kind ("label", "number", "wide" or "actions") and a sort key.
// open is what a click on a row does; one of the row's controls must do the same for the keyboard.
export function table(columns, rows, { open, sorting } = {}) {
  const head = h('thead', null, h('tr', null, columns.map((column) => header(column, sorting))));
  const body = rows.map((row) => {
    const onclick = (event) => !event.target.closest('a, button') && getSelection().isCollapsed && open(row);
    return h(open ? 'tr.opens' : 'tr', { onclick: open && onclick },
      columns.map((column) => h(`td.${column.kind ?? ''}`, { 'data-label': column.label }, h('div', null, column.cell(row)))));
  });
  return fitted(h(sorting ? 'table.sortable' : 'table', null, head, h('tbody', null, body)));
}

// fitted tells the style sheet how narrow a table can get. With less room than that, its rows become cards.
function fitted(element) {
  const gauge = document.body.appendChild(h('div.gauge', null, element));
  const least = Math.ceil(element.getBoundingClientRect().width);
  const frame = h('div.scroll', null, element);
  gauge.remove();
  frame.style.setProperty('--least-width', `${least}px`);
  return frame;
}

function header(column, sorting) {
  const selector = `th.${column.kind ?? ''}`;
  if (!column.sort || !sorting) {
    return h(selector, { scope: 'col' }, h(column.label ? 'span' : 'span.unseen', null, column.label ?? 'Actions'));
  }
  const isSorted = sorting.by === column.sort;
  const ascending = isSorted ? !sorting.ascending : Boolean(column.isText);
  return h(selector, { scope: 'col', 'aria-sort': isSorted && (sorting.ascending ? 'ascending' : 'descending') },
    button(column.label, () => sorting.change(column.sort, ascending), { 'data-key': `sort ${column.sort}` }));
}

// turn shows another page of a list from its top. The focus stays on the button only while that is in view.
async function turn({ currentTarget: pressed }, load) {
  const region = pressed.closest('.region');
  await load();
  if (!region?.isConnected) return;
  const successor = region.querySelector(`[data-key="${CSS.escape(pressed.dataset.key)}"]`);
  const list = successor?.closest('.pager').parentElement ?? region;
  if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
  if (successor && successor.getBoundingClientRect().bottom <= innerHeight) return;
  const rows = list.querySelector('table') ?? list;
  rows.tabIndex = -1;
  rows.focus({ preventScroll: true });
}

// A cursor leads only forward, so the way back is remembered: for each cursor, the one before it and the rows before its page.
const trail = new Map();

// steps ends a list that goes by cursor. parameter is the cursor's name in the page's URL, and region is what it reloads.
export function steps(page, answer, { parameter = 'cursor', region = page, shown = answer.items.length } = {}) {
  const cursor = page.value(parameter);
  if (!cursor && !answer.next) return null;
  const { previous, before } = cursor ? trail.get(cursor) ?? {} : { before: 0 };
  if (answer.next) trail.set(answer.next, { previous: cursor, before: before == null ? undefined : before + shown });
  const step = (label, to, isEnd) => button(label, (event) => isEnd || turn(event, () => page.set({ [parameter]: to }, region)),
    { 'data-key': `${label} ${parameter}`, 'aria-disabled': String(isEnd) });
  const rows = before == null || !shown ? `${count(shown)} on this page` : `${count(before + 1)}–${count(before + shown)}`;
  return h('nav.pager', { 'aria-label': 'Pages' },
    h('span', { role: 'status' }, rows, answer.matched != null && ` of ${count(answer.matched)}`),
    step('First', '', !cursor),
    step('Previous', previous, previous == null),
    step('Next', answer.next, !answer.next));
}
