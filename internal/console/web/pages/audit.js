import { post } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { count, percent, plural, span, time } from '../lib/format.js';
import { field, input } from '../lib/forms.js';
import { badge, button, card, command, empty, heading, link, name, notice, problems } from '../lib/parts.js';
import { table } from '../lib/table.js';
import { copyColumns } from './trace.js';

const sum = (label) => ({ label, kind: 'number', cell: (book) => count(book[label.toLowerCase()]) });

const bookColumns = [
  { label: 'Broker', cell: (book) => book.broker ?? h('strong', null, 'Total') },
  { label: 'Route', cell: (book) => book.route },
  ['Records', 'Stored', 'Duplicates', 'Failed', 'Waiting', 'Discarded', 'Removed', 'Purged'].map(sum),
  { label: 'Possibly removed', kind: 'number', cell: (book) => (book.possiblyRemoved ? badge('warn', count(book.possiblyRemoved)) : 0) },
  { label: 'Missing', kind: 'number', cell: (book) => (book.missing ? badge('bad', count(book.missing)) : 0) },
].flat();

const missingColumns = [
  { label: 'ID', kind: 'wide', cell: ({ id, tenant }) => (id && tenant ? link(name(id), '/trace', { id, tenant }) : name(id)) },
  { label: 'Route', cell: (record) => record.route },
  ...copyColumns,
];

// cures has a seek for each route on each broker. Its records come in order, so the first has the lowest offset.
function cures(missing) {
  const firsts = missing.filter((record, i) => i === missing.findIndex(({ broker, channel, route }) => broker === record.broker && channel === record.channel && route === record.route));
  return firsts.map(({ broker, channel, route, offset }) => h('p', null, command(`holdfast seek ${channel} --route ${route} --broker ${broker} --to ${offset}`)));
}

function missingCard(missing, areAll) {
  const isCommand = (record) => record.route === '_commands';
  const messages = missing?.filter((record) => !isCommand(record));
  return missing && card('Missing records',
    table(missingColumns, missing),
    !areAll && h('p.muted', null, 'There may be more. "holdfast audit" names all of them.'),
    messages.length > 0 && [h('p', null, 'To store the messages again, seek back on the page ', link('Channels', '/channels'), ', or run:'), cures(messages)],
    missing.some(isCommand) && h('p', null, command('holdfast verify --repair'), ' records the missing commands as unknown, and sends none of them.'));
}

function books({ report, asked, missing }) {
  const limits = Object.entries(asked).filter(([, value]) => value).map(([key, value]) => `, ${key} ${value}`).join('');
  const lacking = report.total.missing + (report.commands?.total.missing ?? 0);
  const fault = lacking ? `The books do not balance: ${plural(lacking, 'record')} missing` : 'The audit is not complete';
  const isEmpty = report.total.records + (report.commands?.total.records ?? 0) === 0;
  const sound = isEmpty ? ['plain', 'There were no records to audit'] : ['good', 'The books balance'];
  const [tone, verdict] = report.balanced ? sound : ['bad', fault];
  return [
    h(`p.verdict.${tone}`, { role: 'status' },
      h('strong', null, verdict),
      h('span', null, `${time(report.startedAt)} UTC, took ${span(report.seconds)}${limits}`)),
    problems(report),
    card(null, table(bookColumns, [...report.books, report.total])),
    report.commands && card('Published commands', table(bookColumns, [...report.commands.books, report.commands.total])),
    report.notes.map((note) => notice('plain', note)),
    missingCard(missing, missing?.length === lacking),
  ];
}

export default function audit(page) {
  const refusal = h('div');
  const start = h('button.primary', null, 'Run an audit');
  let isRunning = false;
  let isSending = false;
  const showState = () => { start.ariaDisabled = String(isRunning || isSending); };
  const send = async (path, body) => {
    if (isSending) return;
    isSending = true;
    showState();
    fill(refusal, await post(path, body).then(() => null, (error) => notice('bad', error.message)));
    await result.reload();
    isSending = false;
    showState();
  };
  const result = page.region(async (get) => {
    const last = await get('audit');
    // A refusal because another's audit ran is void once that has ended.
    if (isRunning && !last.running) fill(refusal);
    isRunning = last.running;
    showState();
    if (last.running) {
      return card('The audit is running',
        h('progress', { max: last.total || 1, value: last.done, 'aria-label': 'Progress' }),
        h('p.muted', null, `${percent(last.done / (last.total || 1))} of ${plural(last.total, 'record')}. It goes on if you leave this page.`),
        page.mayChange && h('div.actions', null, button('Stop', () => send('audit/stop'), { 'data-key': 'stop' })));
    }
    if (last.error) return [notice('bad', last.error), missingCard(last.missing, false)];
    return last.report ? books(last) : card(null, empty('This console has run no audit yet', 'An audit only reads, and can run beside live traffic.'));
  });
  page.keepFresh(result, 500, () => isRunning);
  const onsubmit = (event) => {
    event.preventDefault();
    if (!isRunning) send('audit', Object.fromEntries(new FormData(event.target)));
  };
  return [
    heading('Audit', 'Looks up every record that the brokers hold for a route, and gives each one state.'),
    h('form.card.stack', { onsubmit },
      h('div.fields', null,
        field('Broker', input('broker', '', { placeholder: 'all' })),
        field('Route', input('route', '', { placeholder: 'all' })),
        field('From (UTC)', input('since', '', { placeholder: '2h, 18:40, a date' })),
        start),
      refusal),
    result,
  ];
}
