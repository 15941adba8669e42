import { h } from '../lib/dom.js';
import { count, plural, size } from '../lib/format.js';
import { badge, card, facts, figure, heading, link, name, nothing, notice, problems, refresh, when } from '../lib/parts.js';
import { steps, table } from '../lib/table.js';

const columns = [
  { label: 'Last (UTC)', cell: (s) => when(s.last) },
  { label: 'Tenant', cell: (s) => s.tenant },
  { label: 'Name', kind: 'wide', cell: (s) => name(s.name) },
  { label: 'Client ID', kind: 'wide', cell: (s) => link(name(s.clientId), '/sessions', { client: s.clientId, tenant: s.tenant }) },
  { label: 'Habits', cell: (s) => h('div.badges', null, s.habits.map((found) => badge('plain', `${found.habit} × ${count(found.count)}`))) },
];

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
        answer.items.length ? table(columns, answer.items) : nothing(answer, 'No client has strayed', 'One that sends no version, JSON in place of CBOR, or the like, is listed here. It is never refused for that.'),
        steps(page, answer)),
      answer.advice.length > 0 && card('What to do', facts(null, answer.advice.map(({ habit, advice }) => [habit, advice]))),
    ];
  });
  return [heading('Traffic', 'How large the messages are, and how well the clients behave, since the brokers started.', refresh(page)), report];
}
