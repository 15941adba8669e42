import { address, get, post } from '../lib/api.js';
import { change, dialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, exactTime, plural, sentence, words } from '../lib/format.js';
import { field, select, timeFilters } from '../lib/forms.js';
import { badge, button, card, empty, facts, heading, name, notice, refresh, when } from '../lib/parts.js';
import { payloadDetails, source } from '../lib/payload.js';
import { steps, table } from '../lib/table.js';
import { advice, traceButton } from './messages.js';
import { filterFacts, orderFilter, storeFilters, storeForm } from './storefilter.js';

// A selection has the filter to send, what to call it, and perhaps more to show.
const one = (entry) => ({ what: 'this message', filter: { entry } });

// all counts first, and then holds the action to what was counted.
async function all(filter) {
  const { matched, since, until } = await get('failed/count', filter);
  if (!matched) throw new Error('No entry matches the filter. One with the reason "Replaced" counts only if you choose that reason.');
  return { what: plural(matched, 'entry', 'entries'), filter: { ...filter, since, until, atMost: matched }, shown: filterFacts(filter) };
}

function retry(page, { what, filter, shown }) {
  const act = async () => {
    const done = await post(address('failed/retry', filter));
    const outcome = `${count(done.stored)} stored, ${count(done.duplicates)} already stored, ${count(done.failed)} failed again.`;
    return notice(done.failed ? 'warn' : 'good', outcome);
  };
  change(page, { title: 'Retry', verb: 'Retry', act },
    h('p', null, 'This processes ', h('strong', null, what), ' again, under the routes\' present settings.'),
    shown,
    h('p.muted', null, 'An entry goes only once its message is stored, so a retry loses nothing.'));
}

function dismiss(page, { what, filter, shown }) {
  const act = async () => {
    const done = await post(address('failed/dismiss', filter));
    return notice('good', `${count(done.dismissed)} dismissed.`);
  };
  change(page, { title: 'Dismiss', verb: 'Dismiss', isDangerous: true, act },
    h('p', null, 'This clears ', h('strong', null, what), ' without storing anything. Each payload is deleted.'),
    shown,
    h('p.muted', null, 'A short record stays, with your name, so that the audit still balances.'));
}

function proposal(rule) {
  return h('div', null,
    h('p', null, 'If the device cannot be changed, a read rule tells Holdfast where its ID and time are. Put this one first under the route\'s ',
      h('code', null, 'read'), ' in holdfast.yaml, check it with ', h('code', null, 'holdfast config try'), ', and retry.'),
    h('pre.payload', { tabindex: 0 }, `- ${rule}`));
}

function details(page, row) {
  const f = row.document;
  dialog('Failed message',
    notice('warn', f.detail),
    row.proposedRule && !page.tenant && proposal(row.proposedRule),
    facts(null, [
      ['Reason', words(f.reason)], ['Attempts', f.attempts], ['ID', name(f.id)], ['Tenant', name(f.tenant)], ['Topic', name(f.topic)], ['Route', f.route],
      ['Device', f.client && name(f.client)], ['Received', exactTime(f.receivedAt)], ['Failed', exactTime(f.failedAt)], ['From', source(f.source)],
      ['Content type', f.contentType],
    ]),
    payloadDetails(row),
    h('div.actions', null, traceButton(f),
      page.mayChange && button('Dismiss…', () => dismiss(page, one(f._id))),
      page.mayChange && button('Retry…', () => retry(page, one(f._id)), { class: 'primary' })));
}

export default function failed(page) {
  const columns = [
    { label: 'Failed (UTC)', cell: (row) => when(row.document.failedAt) },
    { label: 'Reason', cell: (row) => badge('warn', words(row.document.reason)) },
    { label: 'Topic', kind: 'wide', cell: (row) => name(row.document.topic) },
    { label: 'Cause and cure', kind: 'wide', cell: (row) => h('span.excerpt', null, sentence(row.document.detail)) },
    { label: 'Attempts', kind: 'number', cell: (row) => row.document.attempts },
    { kind: 'actions', cell: (row) => button('Details', () => details(page, row)) },
  ];
  const list = page.region(async (load) => {
    const answer = await load('failed', page.parameters);
    const none = page.parameters.size
      ? empty('No failed message matches', 'Clear the filter to see all of them.')
      : empty('Nothing has failed', 'A message that breaks a rule is kept here whole, with the cause and the cure.');
    return [advice(answer), card(null, answer.items.length ? table(columns, answer.items, { open: (row) => details(page, row) }) : none, steps(page, answer))];
  });
  const reasons = [['', 'Any'], ...page.session.failureReasons.map((reason) => [reason, words(reason)])];
  const form = storeForm(page, [field('Reason', select('reason', page.value('reason'), reasons)), storeFilters(page), timeFilters(page), orderFilter(page)]);
  const forAll = (label, act) => page.mayChange && button(`${label} all…`, async ({ currentTarget: pressed }) => {
    if (pressed.ariaBusy) return;
    pressed.ariaBusy = 'true';
    const open = await all({ ...form.applied(), order: '' }).then((selection) => () => act(page, selection), (error) => () => dialog(label, notice('bad', error.message)));
    pressed.ariaBusy = null;
    if (!page.left.aborted) open();
  });
  return [
    heading('Failed', 'Acknowledged messages that could not be stored, each with its cause.', forAll('Retry', retry), forAll('Dismiss', dismiss), refresh(page)),
    form,
    list,
  ];
}
