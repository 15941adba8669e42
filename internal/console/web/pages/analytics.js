import { address } from '../lib/api.js';
import { h, svg } from '../lib/dom.js';
import { count, percent, plural, words } from '../lib/format.js';
import { input } from '../lib/forms.js';
import { navigate } from '../lib/page.js';
import { card, figure, heading, link, name, problems, refresh, when } from '../lib/parts.js';
import { steps, table } from '../lib/table.js';
import { describe, dropFilter, exactly, filterOf, uncertainty } from './dropfilter.js';
import { noDrops, otherView } from './drops.js';

const limit = 10;
const directions = ['reception', 'delivery'];

function chart(shares) {
  const reasons = [...Map.groupBy(shares, (share) => share.reason)]
    .map(([reason, parts]) => {
      const [reception, delivery] = directions.map((direction) => parts.find((part) => part.direction === direction)?.drops ?? 0);
      return { reason, reception, delivery, total: reception + delivery };
    })
    .sort((a, b) => b.total - a.total);
  // The smallest share still shows.
  const width = (drops) => drops && Math.max(0.4, (100 * drops) / reasons[0].total);
  return [
    h('ul.legend', null, directions.map((direction) => h(`li.${direction}`, null, words(direction)))),
    h('div.bars', null, reasons.map(({ reason, reception, delivery, total }) => [
      h('span', null, words(reason)),
      svg('svg', { viewBox: '0 0 100 1', preserveAspectRatio: 'none', role: 'img', 'aria-label': `${reception} on reception, ${delivery} on delivery` },
        svg('rect', { class: 'reception', width: width(reception), height: 1 }),
        svg('rect', { class: 'delivery', x: width(reception), width: width(delivery), height: 1 })),
      h('strong.number', null, count(total)),
    ])),
  ];
}

function summary(page) {
  const columns = [
    { label: 'Reason', kind: 'label', cell: (s) => link(words(s.reason), '/drops', { ...filterOf(page), reason: s.reason, direction: s.direction }) },
    { label: 'Direction', cell: (s) => words(s.direction) },
    { label: 'Drops', kind: 'number', cell: (s) => count(s.drops) },
    { label: 'Ratio', kind: 'number', cell: (s) => percent(s.ratio) },
    { label: 'Cause, and what to check', kind: 'wide', cell: (s) => [s.cause, h('small', null, s.check)] },
  ];
  return page.region(async (get) => {
    const answer = await get('drops/summary', filterOf(page));
    return [
      problems(answer),
      uncertainty(answer),
      h('div.figures', null,
        figure('Total dropped', (answer.uncertain ? 'up to ' : '') + count(answer.total), describe(page) || 'all that the brokers hold'),
        figure('Reception', count(answer.reception), 'on the way into a broker'),
        figure('Delivery', count(answer.delivery), 'on the way to a subscriber')),
      answer.total === 0
        ? card(null, noDrops(page, answer))
        : [card('Drops by reason', chart(answer.shares)), card('Ratios and causes', table(columns, answer.shares))],
    ];
  });
}

// top is a card that has parameters of its own in the URL, such as topic.sort.
function top(page, { by, title, label, distinct, hint }) {
  const own = (key) => page.value(`${by}.${key}`);
  const set = (changes) => page.set(Object.fromEntries(Object.entries({ offset: '', cursor: '', ...changes }).map(([key, value]) => [`${by}.${key}`, value])), list);
  const drillDown = (group) => ({ ...filterOf(page), ...exactly(by, group.value), ...(group.tenant && { tenant: group.tenant }) });
  const columns = [
    { label, kind: 'wide', sort: 'value', isText: true, cell: (g) => [link(name(g.value), '/drops', drillDown(g)), g.tenant && h('small', null, `tenant ${g.tenant}`)] },
    { label: distinct, kind: 'number', sort: 'distinct', cell: (g) => count(g.distinct) },
    { label: 'Drops', kind: 'number', sort: 'drops', cell: (g) => count(g.drops) },
    { label: 'Last (UTC)', sort: 'last', cell: (g) => when(g.last) },
  ];
  const list = page.region(async (get) => {
    const answer = await get('drops/top', { ...filterOf(page), by, limit, ...Object.fromEntries(['find', 'sort', 'order', 'offset', 'cursor'].map((key) => [key, own(key)])) });
    const { items, matched } = answer;
    const sorting = { by: own('sort') || 'drops', ascending: own('order') === 'asc', change: (sort, ascending) => set({ sort, order: ascending ? 'asc' : '' }) };
    const shownDrops = items.reduce((total, group) => total + group.drops, 0);
    return [
      own('cursor') && problems(answer), // the summary has those of a first page
      h('small', { role: 'status' }, `By ${by}; ${describe(page) || 'no filter'}; ${count(items.length)} of ${count(matched)} shown, with ${plural(shownDrops, 'drop')}`),
      matched > 0 && table(columns, items, { sorting, open: (group) => navigate(address('/drops', drillDown(group))) }),
      steps(page, answer, { parameter: `${by}.cursor`, region: list }),
    ];
  });
  const search = () => find.value === own('find') || set({ find: find.value });
  // Escape and the field's own button empty it without a change event.
  const oninput = () => find.value || search();
  const find = input('find', own('find'), { type: 'search', placeholder: 'Search, then Enter', 'aria-label': `Search ${title.toLowerCase()}`, onchange: search, oninput });
  const element = card(title, h('small', null, hint), h('div.tools', null, find, refresh(list, `Refresh ${title.toLowerCase()}`)), list);
  element.id = `top-${by}`;
  return element;
}

export default function analytics(page) {
  return [
    heading('Analytics', 'The drops, summed up by reason, topic and client.', otherView(page, 'List of drops', '/drops'), refresh(page)),
    dropFilter(page, ['topic.offset', 'client.offset']),
    summary(page),
    h('div.pair', null,
      top(page, { by: 'topic', title: 'Top topics', label: 'Topic', distinct: 'Clients', hint: 'Many clients on one topic: look for a missing or wrong subscription.' }),
      top(page, { by: 'client', title: 'Top clients', label: 'Client ID', distinct: 'Topics', hint: 'One client on many topics: look at that client.' })),
  ];
}
