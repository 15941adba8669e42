// Tables, which become lists of cards on a phone.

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
  return h('div.scroll', null, h(sorting ? 'table.sortable' : 'table', null, head, h('tbody', null, body)));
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

export function pager({ offset, limit, shown, total }, move) {
  const step = (label, to, isEnd) => button(label, () => isEnd || move(to || ''), { 'data-key': label, 'aria-disabled': String(isEnd) });
  return (offset > 0 || shown < total) && h('nav.pager', { 'aria-label': 'Pages' },
    h('span', null, shown ? `${count(offset + 1)}–${count(offset + shown)} of ${count(total)}` : `Past the last of ${count(total)}`),
    step('Previous', Math.max(0, Math.min(offset, total) - limit), offset === 0),
    step('Next', offset + limit, offset + shown >= total));
}

// more ends a list that has only the latest rows.
export function more(page, answer) {
  const most = 500;
  if (!answer.more) return null;
  return h('nav.pager', { 'aria-label': 'More rows' },
    h('span', null, `These are the latest ${count(answer.items.length)}. Narrow the filter to see others.`),
    answer.items.length < most && button(`Show ${most}`, () => page.set({ limit: most }), { 'data-key': 'more' }));
}
