import { h } from '../lib/dom.js';
import { count, exactTime, plural, sentence, words } from '../lib/format.js';
import { filterForm, textFilter, timeFilters } from '../lib/forms.js';
import { badge, card, empty, facts, heading, link, linkButton, name, notice, problems, when } from '../lib/parts.js';
import { table } from '../lib/table.js';
import { commandReport } from './commands.js';
import { tenantOf } from './tenantof.js';

const states = {
  stored: ['good', 'It is stored.'],
  duplicate: ['plain', 'Another copy of it is stored.'],
  failed: ['warn', 'It could not be stored, and is kept in Failed.'],
  inbox: ['warn', 'It is in the inbox, and waits for dedupe.'],
  waiting: ['warn', 'It is safe in a broker, and waits for ingest.'],
  dismissed: ['warn', 'It failed, and an administrator cleared its entry.'],
  discarded: ['bad', 'An administrator moved its route past it.'],
  purged: ['plain', 'An operator has purged it.'],
  removed: ['plain', "The store's retention has removed it."],
  possibly_removed: ['warn', "The store's retention has possibly removed it; if not, it is lost."],
  unknown: ['warn', 'It has left its broker, and the database does not answer.'],
  missing: ['bad', 'A broker has it, and nothing in the database accounts for it.'],
  unrouted: ['warn', 'It is in a channel, but no route stores its topic.'],
};

const stateOf = ({ state }) => states[state] ?? ['plain', words(state)];

export const copyColumns = [
  { label: 'Arrived (UTC)', cell: (c) => when(c.arrivedAt) },
  { label: 'Broker', cell: (c) => [c.broker, c.log && h('small', null, `${c.channel ?? ''} offset ${c.offset}`)] },
  { label: 'Publisher', kind: 'wide', cell: (c) => [name(c.client), c.clientId && c.clientId !== c.client && h('small', null, name(c.clientId))] },
  { label: 'Topic', kind: 'wide', cell: (c) => name(c.topic) },
  { label: 'State', kind: 'wide', cell: (c) => [badge(stateOf(c)[0], c.reason ? `${c.state}: ${c.reason}` : c.state), c.detail && h('small', null, sentence(c.detail))] },
];

const searchColumns = [
  { label: 'Broker', cell: (s) => s.broker },
  { label: 'Channel', cell: (s) => s.channel },
  { label: 'Records', kind: 'number', cell: (s) => count(s.until - s.from) },
  { label: 'From (UTC)', cell: (s) => when(s.oldest) },
  { label: 'To (UTC)', cell: (s) => when(s.newest) },
];

function periodOf({ since, until }) {
  return [since && `since ${exactTime(since)}`, until && `before ${exactTime(until)}`].filter(Boolean).join(' and ') || 'at any time';
}

// verdictOf does not let a stored copy speak for one with other content.
function verdictOf(message) {
  const apart = message.copies.filter(({ state }) => state !== 'stored' && state !== 'duplicate');
  if (message.state !== 'stored' || apart.length === 0) return stateOf(message);
  const tone = apart.some((copy) => stateOf(copy)[0] === 'bad') ? 'bad' : 'warn';
  const where = apart.every(({ state }) => state === 'failed') ? 'in Failed' : 'not';
  return [tone, `One copy is stored, but ${apart.length === 1 ? 'another is' : `${count(apart.length)} others are`} ${where}.`];
}

function messageCard(message, { id, tenant }) {
  const [tone, verdict] = verdictOf(message);
  const has = (state) => message.copies.some((copy) => copy.state === state);
  return card(null,
    h(`p.verdict.${tone}`, null, h('strong', null, verdict), h('span', null, plural(message.copies.length, 'copy', 'copies'))),
    message.copies.some(({ reason }) => reason === 'id_conflict') && h('p', null, 'Different messages were sent with this ID, and only one can be stored under it. Check how the publisher makes its IDs.'),
    facts(null, [['Created', exactTime(message.createdAt)], ['Stored', exactTime(message.storedAt)]]),
    table(copyColumns, message.copies),
    h('div.actions', null,
      message.storedAt && linkButton('Show the message', '/messages', { id, tenant }),
      has('failed') && linkButton('Show it in Failed', '/failed', { id, tenant })));
}

// commandCard is also for one that is published, and that the store does not have.
function commandCard({ state, command, copies }) {
  const [tone] = stateOf({ state });
  return card('Command',
    command ? commandReport(command) : h(`p.verdict.${tone}`, null, h('strong', null, state === 'waiting' ? states.waiting[1] : 'It was published, and was not found in the store.')),
    copies.length > 0 && [h('h3', null, 'Copies in the brokers'), table(copyColumns, copies)]);
}

// lastTenant is only ever a first guess, or a proposal: "not found" must be about a tenant that the user has chosen.
let lastTenant = '';

export default function trace(page) {
  const form = filterForm(page, [textFilter(page, 'id', 'Message ID', 'A UUID or an integer'), textFilter(page, 'tenant', 'Tenant'), timeFilters(page)], { submit: 'Trace' });
  form.querySelector('.field').classList.add('broad');
  const askForTenant = () => {
    const { tenant } = form.elements;
    tenant.value ||= lastTenant;
    queueMicrotask(() => { tenant.focus(); tenant.select(); });
    return card(null, empty('Which tenant sent it?', 'An ID is unique only within its tenant. Give the tenant, and press Enter.'));
  };
  const result = page.region(async (get) => {
    if (!page.value('id')) return card(null, empty('Where is my message?', 'Give its ID and its tenant, and see when each copy arrived and where it is now.'));
    const isChosen = page.value('tenant') !== '';
    const tenant = isChosen ? page.value('tenant') : await tenantOf(page.value('id'), lastTenant);
    if (!tenant) return askForTenant();
    const trail = await get('trace', { ...page.filter(), tenant });
    const isFound = trail.messages.length > 0 || Boolean(trail.commands);
    if (!isChosen && !isFound) return askForTenant();
    lastTenant = trail.tenant;
    const title = trail.problems.length ? 'Not found in what could be searched' : `Not found for tenant ${trail.tenant}`;
    return [
      problems(trail),
      !isChosen && notice('plain', `Found under tenant ${trail.tenant}. If you mean another, give it above.`),
      trail.messages.map((message) => messageCard(message, trail)),
      trail.commands?.map(commandCard),
      !isFound && card(null, empty(title,
        `The search covers the brokers' append channels and the store, for arrivals ${periodOf(trail)}. `,
        'Check the tenant, and whether retention has passed. If a broker refused the message, ', link('Drops', '/drops', { tenant: trail.tenant }),
        ' says why; if its ID could not be read, it is in ', link('Failed', '/failed'), '.')),
      trail.notes.map((note) => notice('plain', note)),
      trail.searched.length > 0 && card('Searched in the brokers', table(searchColumns, trail.searched)),
    ];
  });
  return [heading('Trace', 'What became of one message or command.'), form, result];
}
