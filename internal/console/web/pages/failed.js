import { address, post } from '../lib/api.js';
import { change, dialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, exactTime, sentence, words } from '../lib/format.js';
import { field, filterForm, select } from '../lib/forms.js';
import { badge, button, card, empty, facts, heading, name, notice, refresh, when } from '../lib/parts.js';
import { payloadDetails, source } from '../lib/payload.js';
import { steps, table } from '../lib/table.js';
import { storeFilters, traceButton } from './messages.js';

function retry(page, what, filter) {
  const act = async () => {
    const done = await post(address('failed/retry', filter));
    const outcome = `${count(done.stored)} stored, ${count(done.duplicates)} already stored, ${count(done.failed)} failed again.`;
    return notice(done.failed ? 'warn' : 'good', outcome);
  };
  change(page, { title: 'Retry', verb: 'Retry', act },
    h('p', null, `This processes ${what} again, under the routes' present settings.`),
    h('p.muted', null, 'An entry goes only once its message is stored, so a retry loses nothing.'));
}

function dismiss(page, what, filter) {
  const act = async () => {
    const done = await post(address('failed/dismiss', filter));
    return notice('good', `${count(done.dismissed)} dismissed.`);
  };
  change(page, { title: 'Dismiss', verb: 'Dismiss', isDangerous: true, act },
    h('p', null, `This clears ${what} without storing it. The payload is deleted.`),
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
    row.proposedRule && proposal(row.proposedRule),
    facts(null, [
      ['Reason', words(f.reason)], ['Attempts', f.attempts], ['ID', name(f.id)], ['Tenant', name(f.tenant)], ['Topic', name(f.topic)], ['Route', f.route],
      ['Publisher', f.client && name(f.client)], ['Received', exactTime(f.receivedAt)], ['Failed', exactTime(f.failedAt)], ['From', source(f.source)],
      ['Content type', f.contentType],
    ]),
    payloadDetails(row),
    h('div.actions', null, traceButton(f),
      page.mayChange && button('Dismiss…', () => dismiss(page, 'this message', { entry: f._id })),
      page.mayChange && button('Retry…', () => retry(page, 'this message', { entry: f._id }), { class: 'primary' })));
}

export default function failed(page) {
  const columns = [
    { label: 'Failed (UTC)', cell: (row) => when(row.document.failedAt) },
    { label: 'Reason', cell: (row) => badge('warn', words(row.document.reason)) },
    { label: 'Topic', kind: 'wide', cell: (row) => name(row.document.topic) },
    { label: 'Cause and cure', kind: 'wide', cell: (row) => sentence(row.document.detail) },
    { label: 'Attempts', kind: 'number', cell: (row) => row.document.attempts },
    { kind: 'actions', cell: (row) => button('Details', () => details(page, row)) },
  ];
  const list = page.region(async (get) => {
    const answer = await get('failed', page.parameters);
    const none = page.parameters.size
      ? empty('No failed message matches', 'Clear the filter to see all of them.')
      : empty('Nothing has failed', 'A message that breaks a rule is kept here whole, with the cause and the cure.');
    return card(null, answer.items.length ? table(columns, answer.items, { open: (row) => details(page, row) }) : none, steps(page, answer));
  });
  const forAll = (label, act) => page.mayChange && button(label, () =>
    act(page, 'every entry that matches the filter, also those beyond this list,', page.pick('tenant', 'id', 'topic', 'since', 'until', 'reason', 'entry')));
  const reasons = [['', 'Any'], ...page.session.failureReasons.map((reason) => [reason, words(reason)])];
  return [
    heading('Failed', 'Acknowledged messages that could not be stored, each with its cause.', forAll('Retry all…', retry), forAll('Dismiss all…', dismiss), refresh(page)),
    filterForm(page, [field('Reason', select('reason', page.value('reason'), reasons)), storeFilters(page)]),
    list,
  ];
}
