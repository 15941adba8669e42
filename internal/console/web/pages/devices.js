import { address } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { plural } from '../lib/format.js';
import { field, filterForm, select, textFilter } from '../lib/forms.js';
import { navigate } from '../lib/page.js';
import { badge, card, empty, heading, link, refresh, when } from '../lib/parts.js';
import { steps, table } from '../lib/table.js';
import { deviceLink, whileOn } from './commands.js';

export const deviceState = ({ online, silent }) => h('span.badges', null, online ? badge('good', 'online') : badge('plain', 'offline'), silent && badge('warn', 'silent'));

const columns = [
  { label: 'Name', kind: 'wide', cell: (d) => deviceLink(d.tenant, d.name) },
  { label: 'Tenant', cell: (d) => d.tenant },
  { label: 'Role', cell: (d) => d.role },
  { label: 'State', kind: 'wide', cell: (d) => [deviceState(d), !d.online && d.leftBecause && h('small', null, h('bdi', null, d.leftBecause))] },
  { label: 'Broker', cell: (d) => d.broker },
  { label: 'Since (UTC)', cell: (d) => when(d.since) },
  { label: 'Last message (UTC)', cell: (d) => when(d.lastMessage) || h('span.muted', null, 'none') },
];

const states = [['', 'Any'], ['true', 'Online'], ['false', 'Offline']];
const silences = [['', 'Any'], ['true', 'Longer than expected'], ['10m', 'For 10 minutes'], ['1h', 'For an hour'], ['1d', 'For a day'], ['7d', 'For a week']];

function none(page) {
  const [tenant, search] = [page.value('tenant'), page.value('search')];
  if (!page.parameters.size) return empty('No device has connected yet', 'A device appears here when it first connects to a broker.');
  return empty('No device matches', 'Only those that have connected are listed. ',
    tenant && search ? ['Commands may wait for ', deviceLink(tenant, search), ' all the same.'] : ['Commands for any other name are among the ', link('pending ones', '/commands', { state: 'pending' }), '.']);
}

export default function devices(page) {
  const open = (d) => navigate(address('/device', { tenant: d.tenant, name: d.name }));
  const list = page.region(whileOn(async (get) => {
    const answer = await get('devices', page.parameters);
    return card(null,
      answer.items.length ? [h('p.muted', { role: 'status' }, plural(answer.matched, 'device')), table(columns, answer.items, { open })] : none(page),
      steps(page, answer));
  }));
  const search = textFilter(page, 'search', 'Search', 'Part of a name');
  search.classList.add('broad');
  return [
    heading('Devices', 'Each device that has connected, whichever broker it is on.', refresh(page)),
    filterForm(page, [
      search, textFilter(page, 'tenant', 'Tenant'), field('State', select('online', page.value('online'), states)),
      field('Silent', select('silent', page.value('silent'), silences)), textFilter(page, 'broker', 'Broker'), textFilter(page, 'role', 'Role'),
    ]),
    list,
  ];
}
