import { post } from '../lib/api.js';
import { change, closeDialogs } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, size } from '../lib/format.js';
import { field, filterForm, input, select, textFilter } from '../lib/forms.js';
import { badge, button, card, heading, link, name, nothing, notice, problems, refresh } from '../lib/parts.js';
import { steps, table } from '../lib/table.js';
import { shortId } from './dropfilter.js';
import { presence, sessionOf, tenantOf, whose } from './sessions.js';

const number = (label, key) => ({ label, kind: 'number', cell: (row) => count(row[key]) });
const broker = { label: 'Broker', cell: (row) => row.broker };

const logColumns = [
  broker,
  { label: 'Type', cell: (c) => [c.type, ' ', c.retired && badge('warn', 'retired')] },
  number('Floor', 'floor'),
  number('End', 'end'),
  { label: 'Size', kind: 'number', cell: (c) => size(c.bytes) },
];

const builtIn = new Map([
  ['_commands', {
    purpose: 'Built in: it carries the commands that are published over MQTT to the store.',
    onSeek: 'A move back sends no command a second time. A command that is skipped never reaches its device, and is not listed among its commands.',
  }],
  ['_presence', {
    purpose: "Built in: it carries the broker's reports of its devices to the store.",
    onSeek: "If reports are skipped, a device's record can be wrong until its broker next reports it.",
  }],
]);

const moveColumns = [broker, number('From', 'from'), number('To', 'to'), number('Discarded', 'discarded')];

function moved(answer) {
  const outcome = answer.problems.length
    ? notice('warn', `The position has moved only on broker ${answer.items.map((move) => move.broker).join(' and ')}.`)
    : notice('good', 'The position has moved.');
  return [outcome, problems(answer), table(moveColumns, answer.items)];
}

// The API's refusals name the fields of a request, and the dialog has controls.
const inWordsOfDialog = (text) => text.replaceAll('set "discard"', 'tick “Allow a move forward”').replaceAll('with "broker"', 'under “On”');

async function postSeek(request) {
  try {
    const answer = await post('seek', request);
    return { ...answer, problems: answer.problems.map(inWordsOfDialog) };
  } catch (error) {
    error.message = inWordsOfDialog(error.message);
    throw error;
  }
}

// A broker moves these forward only if the request allows it.
const isRequired = ({ kind }) => kind === 'workers' || kind === 'route';

function describe(c) {
  const named = [`the ${c.kind} `, name(c.name)];
  return isRequired(c) ? named : [named, c.filter && [' on ', name(c.filter)], whose(c.tenant, c.clientName), c.tenant ? '' : ','];
}

// moveAsPlanned sends the dry run's offsets, since "end" and "10m" mean later ones by now.
async function moveAsPlanned(request, plan) {
  const results = await Promise.allSettled(plan.items.map((move) => postSeek({ ...request, broker: move.broker, to: String(move.to) })));
  const items = results.flatMap((result) => result.value?.items ?? []);
  const failures = results.flatMap((result) => result.reason?.message ?? []);
  if (items.length === 0) throw new Error(failures.join('\n'));
  return moved({ items, problems: [...plan.problems, ...failures] });
}

function askBeforeSkipping(page, consumer, request, plan) {
  const skipped = count(plan.items.reduce((sum, move) => sum + move.discarded, 0));
  const act = () => moveAsPlanned(request, plan);
  closeDialogs();
  change(page, { title: 'Skip unread records?', verb: `Skip ${skipped}`, isDangerous: true, act },
    h('p', null, 'This moves ', describe(consumer), ` forward, past ${skipped} of the channel's records. It will not receive them, unless it is moved back.`),
    problems(plan),
    table(moveColumns, plan.items));
}

function seek(page, channel, consumer) {
  const isQueue = consumer.kind === 'workers';
  const needsDiscard = isRequired(consumer);
  const which = {
    ...(!isQueue && { [consumer.kind]: consumer.name }),
    ...(!needsDiscard && { tenant: tenantOf(consumer), clientName: consumer.clientName, filter: consumer.filter }),
  };
  const act = async ({ to, broker: only, discard }) => {
    const request = { channel, ...which, to: to.trim(), broker: only, discard: Boolean(discard) };
    if (needsDiscard) return moved(await postSeek(request));
    const plan = await postSeek({ ...request, dryRun: true });
    const isHarmless = plan.problems.length === 0 && plan.items.every((move) => move.discarded === 0);
    if (isHarmless) return moveAsPlanned(request, plan);
    askBeforeSkipping(page, consumer, request, plan);
    return [];
  };
  change(page, { title: 'Move a position', verb: 'Seek', act },
    h('p', null, 'This moves ', describe(consumer), ' in the channel ', name(channel), '.'),
    builtIn.has(channel) && notice('warn', builtIn.get(channel).onSeek),
    field('To', input('to', '', { required: true }), 'floor, end, an offset, a time such as 2026-03-01 12:00 (UTC), or a duration ago such as 2h'),
    field('On', select('broker', consumer.broker, [[consumer.broker, `Broker ${consumer.broker}`], ['', 'Every broker']]), 'Each broker has its own offsets, so an offset is for one broker.'),
    needsDiscard && h('label.check', null, h('input', { type: 'checkbox', name: 'discard' }),
      `Allow a move forward. What it skips is never ${isQueue ? 'worked on' : 'stored'}.`));
}

function consumerCell(c) {
  const label = name(shortId(c.name));
  const session = c.kind === 'client' && sessionOf({ clientId: c.name, tenant: c.tenant, name: c.clientName });
  const apart = c.clientName ?? c.filter;
  return [session ? link(label, '/sessions', session) : label, apart && apart !== c.name && h('small', null, name(apart))];
}

function noConsumers(page) {
  if (page.value('cursor')) return 'It has no more consumers.';
  return page.value('search') ? 'None of its consumers matches.' : 'No one has a position in this channel.';
}

function channelCard(page, channel, logs) {
  const consumers = logs.flatMap((log) => (log.consumers ?? []).map((consumer) => ({ ...consumer, broker: log.broker })));
  const columns = [
    { label: 'Consumer', kind: 'wide', cell: consumerCell },
    { label: 'Kind', cell: (c) => c.kind },
    { label: 'Tenant', cell: (c) => (isRequired(c) ? '—' : tenantOf(c)) },
    broker,
    { label: 'State', cell: (c) => [presence(c), ' ', c.passed && badge('bad', 'passed by retention: must seek')] },
    number('Position', 'position'),
    number('Lag', 'lag'),
    page.mayChange && { kind: 'actions', cell: (c) => button('Seek…', () => seek(page, channel, c)) },
  ].filter(Boolean);
  return card(channel,
    builtIn.has(channel) && h('p.muted', null, builtIn.get(channel).purpose),
    table(logColumns, logs),
    h('h3', null, 'Consumers: routes, then those furthest behind'),
    consumers.length ? table(columns, consumers.sort((a, b) => isRequired(b) - isRequired(a) || b.lag - a.lag)) : h('p.muted', null, noConsumers(page)));
}

export default function channels(page) {
  const list = page.region(async (get) => {
    const answer = await get('channels', page.parameters);
    const byName = Map.groupBy(answer.items, (log) => log.name);
    return [
      problems(answer),
      byName.size
        ? [...byName].map(([channel, logs]) => channelCard(page, channel, logs))
        : card(null, page.value('channel')
          ? nothing(answer, 'No channel has this name', 'Clear the filter to see them all.')
          : nothing(answer, 'No channels', 'Add one under "channels" in holdfast.yaml.')),
      steps(page, answer, { shown: answer.items.reduce((sum, log) => sum + (log.consumers?.length ?? 0), 0) }),
    ];
  });
  const search = textFilter(page, 'search', 'Search', "Part of a consumer's name or client ID");
  search.classList.add('broad');
  return [
    heading('Channels', 'What each broker holds, and how far each consumer has read.', refresh(page)),
    filterForm(page, [search, textFilter(page, 'channel', 'Channel (exact)')]),
    list,
  ];
}
