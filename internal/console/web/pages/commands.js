// The commands of all devices, and the parts that show a command on any page.

import { get, post } from '../lib/api.js';
import { change, dialog } from '../lib/dialog.js';
import { fill, h } from '../lib/dom.js';
import { exactTime, sentence, size, words } from '../lib/format.js';
import { field, filterForm, select, textFilter, timeFilters } from '../lib/forms.js';
import { badge, button, card, command, empty, facts, heading, link, linkButton, name, notice, refresh, when } from '../lib/parts.js';
import { payloadDetails, plainText, preview, source } from '../lib/payload.js';
import { steps, table } from '../lib/table.js';
import { sendButton } from './send.js';
import { orderFilter } from './storefilter.js';

const commandStates = {
  pending: ['warn', 'It waits for its device.'],
  delivered: ['good', 'It is delivered.'],
  rejected: ['bad', 'It was rejected.'],
  expired: ['bad', 'It expired before its device had it.'],
  cancelled: ['plain', 'It was cancelled before its device had it.'],
  replaced: ['plain', 'A newer command with its key has replaced it.'],
  late: ['bad', 'It was not sent, since a newer command had gone out.'],
  unknown: ['warn', 'The device may or may not have it.'],
};

const stateOf = ({ state }) => commandStates[state] ?? ['plain', words(state)];

const conflict = 409;

// whileOn draws a region, or the refusal of an installation whose commands are off.
export const whileOn = (draw, instead = whyOff) => (load) => draw(load).catch((error) => {
  if (error.status !== conflict) throw error;
  return instead(error);
});

function whyOff({ message }) {
  const [, cause, cure] = /^(commands are off); (.*)/.exec(message) ?? [];
  if (!cause) return notice('bad', message);
  const advice = sentence(cure).split('"').map((part, i) => (i % 2 ? command(part) : part));
  return card(null, empty(sentence(cause), 'Without them, Holdfast keeps no record of devices either.', h('br'), advice, '.'));
}

// whileOnOnly draws a region that is left out while commands are off, since another one says so.
export const whileOnOnly = (draw) => whileOn(draw, () => null);

export const deviceLink = (tenant, device) => link(name(device), '/device', { tenant, name: device });

const outcomes = {
  cancelled: ['good', 'The command is cancelled. The device will not get it.'],
  'in-flight': ['warn', 'The command is on its way to the device, so it may yet be delivered. It is not sent again.'],
  unanswered: ['warn', 'The command was sent before and not acknowledged, so the device may have it. It is not sent again.'],
};

const retainedStays = 'The brokers still retain its value, which the device gets when it subscribes. To clear that, publish an empty retained message to its topic.';

function outcomeNotice({ outcome, retain }) {
  const [tone, text] = outcomes[outcome];
  if (!retain) return notice(tone, text);
  return notice('warn', `${outcome === 'cancelled' ? 'The command is cancelled.' : text} ${retainedStays}`);
}

function cancel(page, c) {
  const act = async () => (await post('commands/cancel', { entry: c._id })).items.map(outcomeNotice);
  change(page, { title: 'Cancel a command', verb: 'Cancel the command', isDangerous: true, act },
    h('p', null, 'This cancels one command for ', name(c.device), ` of tenant ${c.tenant}. Its other commands stay as they are.`),
    facts(null, [['ID', name(c.id)], ['Topic', name(c.topic)], ['Arrived', exactTime(c.arrivedAt)]]),
    h('p.muted', null, 'A command that has gone out cannot be called back. The answer says whether this one has.'),
    c.retain && h('p.muted', null, 'It was published as retained, and that value stays on the brokers.'));
}

const cancelButton = (page, c) => page.mayChange && c.state === 'pending' && button('Cancel…', () => cancel(page, c), { 'data-key': `cancel ${c._id}` });

const historyColumns = [
  { label: 'Time (UTC)', kind: 'label', cell: (e) => exactTime(e.at).replace(' UTC', '') },
  { label: 'Event', cell: (e) => badge(commandStates[e.event]?.[0] ?? 'plain', e.event) },
  { label: 'Detail', kind: 'wide', cell: (e) => h('bdi', null, e.detail) },
];

// commandReport is a command's state, its facts and its history.
export function commandReport(c) {
  const [tone, verdict] = stateOf(c);
  return [
    h(`p.verdict.${tone}`, null, h('strong', null, verdict), c.cause && h('bdi', null, sentence(c.cause))),
    c.retain && c.state === 'cancelled' && h('p.muted', null, 'It was published as retained, and cancelling does not clear that value.'),
    facts(null, [
      ['ID', name(c.id)], ['Device', deviceLink(c.tenant, c.device)], ['Tenant', name(c.tenant)], ['Topic', name(c.topic)],
      ['Sender', [c.sender && [name(c.sender), ', '], `by ${c.via}`]], ['From', source(c.source)],
      ['Arrived', exactTime(c.arrivedAt)], c.finishedAt ? ['Finished', exactTime(c.finishedAt)] : ['Expires', exactTime(c.expiresAt)],
      ['QoS', c.qos], ['Key', c.key && name(c.key)], ['Once', c.once && 'yes: it is lost rather than sent twice'], ['Retained', c.retain && 'yes'],
      ['Content type', c.contentType && name(c.contentType)], ['Response topic', c.responseTopic && name(c.responseTopic)],
      ['Correlation data', c.correlationData && [name(c.correlationData), ' (base64)']],
    ]),
    h('section.stack', null, h('h3', null, 'History'), table(historyColumns, c.history ?? [])),
  ];
}

function described(page, row) {
  const c = row.document;
  return [
    commandReport(c),
    c.originalSize ? h('p.muted', null, `It had ${size(c.originalSize)}, so its payload was not kept.`) : payloadDetails(row, { text: plainText(row), listings: ['commands'] }),
    h('div.actions', null, linkButton('Trace', '/trace', { id: c.id, tenant: c.tenant }), cancelButton(page, c)),
  ];
}

// details asks anew for a pending command, which may have moved on since its row was drawn.
function details(page, row) {
  const content = h('div.region', null, described(page, row));
  dialog('Command', content);
  if (row.document.state !== 'pending') return;
  get('command', { entry: row.document._id }).then(
    (current) => fill(content, described(page, current)),
    (error) => content.prepend(notice('warn', `This may be out of date: ${error.message}`)));
}

function payloadPreview(row) {
  if (row.payloadBytes === 0) return h('span.muted', null, row.document.originalSize ? 'not kept' : 'empty');
  return preview({ ...row, readable: plainText(row) ?? row.readable });
}

export function commandTable(page, rows, { withDevice } = {}) {
  const columns = [
    { label: 'Arrived (UTC)', cell: (row) => when(row.document.arrivedAt) },
    withDevice && { label: 'Device', kind: 'wide', cell: ({ document: c }) => [deviceLink(c.tenant, c.device), h('small', null, `tenant ${c.tenant}`)] },
    { label: 'Topic and ID', kind: 'wide', cell: ({ document: c }) => [name(c.topic), h('small', null, name(c.id))] },
    !withDevice && { label: 'Payload', kind: 'wide', cell: payloadPreview },
    { label: 'State', kind: 'wide', cell: ({ document: c }) => [badge(stateOf(c)[0], c.state), c.cause && h('small', null, h('bdi', null, sentence(c.cause)))] },
    { kind: 'actions', cell: (row) => [cancelButton(page, row.document), button('Details', () => details(page, row), { 'data-key': `details ${row.document._id}` })] },
  ].filter(Boolean);
  return table(columns, rows, { open: (row) => details(page, row) });
}

export default function commands(page) {
  const send = h('span');
  const list = page.region(whileOn(async (load) => {
    const answer = await load('commands', page.parameters);
    if (page.mayChange && !send.firstChild) send.append(sendButton(page));
    const none = page.parameters.size
      ? empty('No command matches', 'Clear the filter to see all of them. A finished command stays for as long as commands.keep says.')
      : empty('No commands yet', 'A command waits here for its device, whichever broker that connects to.');
    return card(null, answer.items.length ? commandTable(page, answer.items, { withDevice: true }) : none, steps(page, answer));
  }));
  const states = [['', 'Any'], ...Object.keys(commandStates).map((state) => [state, words(state)])];
  return [
    heading('Commands', 'What was sent to devices, and what became of it.', send, refresh(page)),
    filterForm(page, [
      field('State', select('state', page.value('state'), states)),
      textFilter(page, 'tenant', 'Tenant'), textFilter(page, 'device', 'Device (exact)'), textFilter(page, 'id', 'Command ID'), timeFilters(page), orderFilter(page),
    ]),
    list,
  ];
}
