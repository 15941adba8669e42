import { h } from '../lib/dom.js';
import { count, plural, size } from '../lib/format.js';
import { filterForm, textFilter } from '../lib/forms.js';
import { badge, card, facts, figure, heading, link, name, nothing, notice, problems, refresh, when } from '../lib/parts.js';
import { steps, table } from '../lib/table.js';
import { sessionOf, tenantOf } from './sessions.js';

const columns = [
  { label: 'Tenant', cell: tenantOf },
  { label: 'Name', kind: 'wide', cell: (s) => name(s.name) },
  { label: 'Client ID', kind: 'wide', cell: (s) => link(s.clientId ? name(s.clientId) : 'a very long one', '/sessions', sessionOf(s)) },
  { label: 'Last (UTC)', cell: (s) => when(s.last) },
  { label: 'Habits', cell: (s) => h('div.badges', null, s.habits.map((found) => badge('plain', `${found.habit} × ${count(found.count)}`))) },
];

const none = (page, answer) => (Object.keys(page.filter()).length
  ? nothing(answer, 'No client matches', 'Only those that have strayed since the brokers started are listed.')
  : nothing(answer, 'No client has strayed', 'One that sends no version, JSON in place of CBOR, or the like, is listed here. It is never refused for that.'));

export default function traffic(page) {
  const report = page.region(async (get) => {
    const answer = await get('traffic', page.parameters);
    const { sizes } = answer;
    return [
      problems(answer),
      sizes.limit > 0 && [
        h('div.figures', null,
          figure('Median size', size(sizes.median), `of ${plural(sizes.messages, 'message')}`),
          figure('99th percentile', size(sizes.p99)),
          figure('Largest', size(sizes.largest)),
          figure('Limit', size(sizes.limit), `${count(sizes.tooLarge)} were over it`)),
        notice(sizes.tooLarge ? 'warn' : 'plain', sizes.recommendation),
      ],
      card('Clients that stray from the conventions',
        answer.incomplete && notice('warn', 'More clients have strayed than the brokers remember.'),
        answer.items.length ? table(columns, answer.items) : none(page, answer),
        steps(page, answer)),
      answer.advice.length > 0 && card('What to do', facts(null, answer.advice.map(({ habit, advice }) => [habit, advice]))),
    ];
  });
  const search = textFilter(page, 'search', 'Search the clients', 'Part of a name or of a client ID');
  search.classList.add('broad');
  return [
    heading('Traffic', 'How large the messages are, and how well the clients behave, since the brokers started.', refresh(page)),
    filterForm(page, [search, textFilter(page, 'tenant', 'Tenant of the clients')]),
    report,
  ];
}
