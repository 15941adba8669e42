// One device. Each part loads by itself, so that a slow or absent source holds up no other.

import { h } from '../lib/dom.js';
import { exactTime, plural, time } from '../lib/format.js';
import { badge, card, empty, facts, heading, link, name, problems, refresh } from '../lib/parts.js';
import { commandTable, whileOn, whileOnOnly } from './commands.js';
import { deviceState } from './devices.js';
import { dropTable } from './drops.js';
import { advice, messageTable } from './messages.js';
import { readings } from './readings.js';
import { sendButton } from './send.js';
import { sessionTable } from './sessions.js';

const limit = 10;
const notFound = 404;

const note = (...content) => h('p.muted', null, content);

const expiry = (at) => at && [exactTime(at), Date.parse(at) < Date.now() && [' ', badge('bad', 'expired')]];

function presence(d) {
  return card('Presence', h('div.pair', null,
    facts(null, [
      ['State', deviceState(d)], ['Since', exactTime(d.since)], [d.online ? 'Broker' : 'Last broker', d.broker], ['Role', d.role],
      ['Client ID', name(d.clientId)], ['Address', name(d.address)],
    ]),
    facts(null, [
      ['Last message', exactTime(d.lastMessage) || 'none'], ['Last seen', exactTime(d.lastSeen)], ['First seen', exactTime(d.firstSeen)],
      ['Last left', d.leftAt && [exactTime(d.leftAt), h('small', null, h('bdi', null, d.leftBecause))]], ['Certificate expires', expiry(d.certificateExpires)],
    ])));
}

const neverConnected = () => card('Presence',
  empty('This name has never connected by MQTT', 'Publishing by HTTP does not count. A command for it waits until it connects, or expires. If it should be here, check the spelling and the tenant.'));

const commandsOff = () => note('Commands are off, so Holdfast keeps no record of presence. ', link('How to turn them on', '/commands'));

function searched({ since, until }) {
  if (since && until) return `stored from ${time(since)} to ${time(until)} UTC`;
  return since ? `stored since ${time(since)} UTC` : until && `stored before ${time(until)} UTC`;
}

function messages(answer, its) {
  const all = (label) => link(label, '/messages', its);
  const ranOut = answer.problems.length > 0;
  return card('Latest messages',
    answer.items.length > 0 && messageTable(answer.items),
    ranOut
      ? note('There was time to search only the messages ', searched(answer), '. There may be others: ', all('search for longer'), '.')
      : note(answer.items.length ? all('Find and export its messages') : 'No stored message is from this device.'),
    advice(answer));
}

export default function device(page) {
  const who = { tenant: page.tenant || page.value('tenant'), name: page.value('name') };
  const its = { tenant: who.tenant, device: who.name };
  if (!who.tenant || !who.name) {
    return [heading('Device'), card(null, empty('Which device?', 'Choose one from ', link('Devices', '/devices'), '.'))];
  }
  const send = h('span');
  let isWaiting = false;

  const state = page.region(whileOn((get) => get('device', who).then(presence, (error) => {
    if (error.status !== notFound) throw error;
    return neverConnected();
  }), commandsOff));
  const commands = page.region(whileOnOnly(async (get) => {
    const [latest, pending] = await Promise.all([get('commands', { ...its, limit }), get('commands', { ...its, state: 'pending', limit })]);
    isWaiting = pending.items.length > 0;
    if (page.mayChange && !send.firstChild) send.append(sendButton(page, its));
    // A command that still waits matters more than its age.
    const older = pending.items.filter((row) => !latest.items.some((shown) => shown.document._id === row.document._id));
    return card('Commands',
      latest.items.length ? commandTable(page, [...latest.items, ...older]) : note('It has no commands.'),
      latest.more && note('These are the latest. ', link('Show all', '/commands', its), pending.more && [', or ', link('all that are pending', '/commands', { ...its, state: 'pending' })], '.'));
  }));
  const sessions = !page.tenant && page.region(async (get) => {
    const answer = await get('device/sessions', who);
    const isWhole = answer.problems.length === 0 && !answer.more;
    return card('Sessions', problems(answer),
      answer.items.length ? sessionTable(page, answer.items) : note(isWhole ? 'No broker has a session of this name.' : 'None was found.'),
      answer.more && note('These are the latest. ', link('Show all', '/sessions', who)));
  });
  const latest = page.region(async (get) => messages(await get('device/messages', { ...who, limit }), its));
  const drops = page.region(async (get) => {
    const answer = await get('drops', { ...who, limit });
    return card('Drops', problems(answer),
      answer.items.length
        ? [dropTable(page, answer.items), note(`${plural(answer.drops, 'drop')} in ${plural(answer.matched, 'entry', 'entries')}. `, link('Show them in Drops', '/drops', who))]
        : note(answer.problems.length ? 'None among what answered.' : 'The brokers have no drop under this name.'));
  });
  for (const region of [state, commands]) region.classList.add('live');
  page.keepFresh(state, 2000);
  page.keepFresh(commands, 2000, () => isWaiting);
  return [heading(h('bdi', null, who.name), ['A device of tenant ', h('bdi', null, who.tenant), '.'], send, refresh(page)), state, readings(page, who), commands, sessions, latest, drops];
}
