// The shell: who is logged in, the navigation, and the page that the URL names.

import { address, keepKey, loggedOut, onOtherLogin, post, resume } from './lib/api.js';
import { closeDialogs, dialog, outcomeRead } from './lib/dialog.js';
import { fill, h } from './lib/dom.js';
import { input } from './lib/forms.js';
import { navigate, Page } from './lib/page.js';
import { button, empty, heading, link, name, notice } from './lib/parts.js';
import { moved, notePlace, returnToPlace } from './lib/place.js';
import { mayOpen, setReach, tenantPaths } from './lib/reach.js';
import analytics from './pages/analytics.js';
import audit from './pages/audit.js';
import channels from './pages/channels.js';
import commands from './pages/commands.js';
import credentials from './pages/credentials.js';
import device from './pages/device.js';
import devices from './pages/devices.js';
import { filterOf as dropFilterOf } from './pages/dropfilter.js';
import drops from './pages/drops.js';
import failed from './pages/failed.js';
import login from './pages/login.js';
import messages from './pages/messages.js';
import overview from './pages/overview.js';
import processors from './pages/processors.js';
import sessions from './pages/sessions.js';
import trace from './pages/trace.js';
import traffic from './pages/traffic.js';

const groups = [
  ['Watch', [['/', 'Overview', overview], ['/drops', 'Drops', drops], ['/analytics', 'Analytics', analytics], ['/traffic', 'Traffic', traffic]]],
  ['Find', [['/messages', 'Messages', messages], ['/failed', 'Failed', failed], ['/trace', 'Trace', trace], ['/audit', 'Audit', audit]]],
  ['Fleet', [['/devices', 'Devices', devices], ['/commands', 'Commands', commands]]],
  ['Manage', [['/sessions', 'Sessions', sessions], ['/channels', 'Channels', channels], ['/processors', 'Processors', processors], ['/credentials', 'Credentials', credentials]]],
];
// A page outside the menu names the entry that it belongs to.
const routes = [...groups.flatMap(([, members]) => members), ['/device', 'Device', device, '/devices']];

// These pages share a filter, which the menu takes from one to the other.
const dropPaths = ['/drops', '/analytics'];

let session;
let page;

const isOffered = ([path]) => mayOpen(path);
const home = () => (session.tenant ? tenantPaths[0] : '/');

const notFound = () => [heading('Not found'), empty('There is no such page', link(session.tenant ? 'Go to the messages' : 'Go to the overview', home()))];

function menu() {
  const offered = groups.map(([title, members]) => [title, members.filter(isOffered)]).filter(([, members]) => members.length > 0);
  if (session.tenant) offered.sort(([, a], [, b]) => tenantPaths.indexOf(a[0][0]) - tenantPaths.indexOf(b[0][0]));
  return h('nav.menu', { 'aria-label': 'Pages of the console' },
    offered.map(([title, members]) => [h('span', null, title), members.map(([path, label]) => h('a', { href: path }, label))]));
}

function shell() {
  const find = (event) => {
    event.preventDefault();
    navigate(address(session.tenant ? '/messages' : '/trace', { id: new FormData(event.target).get('id').trim() }));
    event.target.reset();
  };
  return [
    button('Skip to the page', () => document.querySelector('h1').focus(), { class: 'skip' }),
    h('div.shell', null,
      h('a.brand', { href: home() }, h('img', { src: '/assets/icon.svg', alt: '' }), 'Holdfast'),
      h('form.finder', { role: 'search', onsubmit: find },
        input('id', '', { type: 'search', required: true, placeholder: 'Where is my message? Paste its ID', 'aria-label': `${session.tenant ? 'Find' : 'Trace'} a message by its ID` })),
      h('div.user', null,
        h('span', null, name(session.userName), ` · ${session.role}`, session.tenant && ` · tenant ${session.tenant}`),
        button('Log out', logOut)),
      menu(),
      h('main')),
  ];
}

function carryFilter() {
  const sharesFilter = dropPaths.includes(location.pathname);
  const filter = sharesFilter && dropFilterOf(new Page(session));
  for (const item of document.querySelectorAll('.menu a')) {
    const carries = sharesFilter && dropPaths.includes(item.pathname) && item.pathname !== location.pathname;
    item.setAttribute('href', address(item.pathname, carries ? filter : {}));
  }
}

function showPage({ isReturn = false } = {}) {
  if (location.pathname === '/' && session.tenant) history.replaceState(null, '', home());
  const [, title, draw, entry = location.pathname] = routes.filter(isOffered).find(([path]) => path === location.pathname) ?? [null, 'Not found', notFound];
  notePlace();
  closeDialogs({ exceptSaving: true });
  page?.leave();
  page = new Page(session);
  document.title = `${title} · Holdfast`;
  fill(document.querySelector('main'), draw(page));
  const loaded = page.reload();
  scrollTo(0, 0);
  for (const item of document.querySelectorAll('.menu a')) {
    item.ariaCurrent = item.pathname === entry ? 'page' : null;
  }
  carryFilter();
  document.querySelector('h1').focus({ preventScroll: true });
  if (isReturn) returnToPlace(loaded);
}

function enter(granted) {
  if (granted.key) keepKey(granted.key);
  session = granted;
  setReach(session);
  fill(document.body, shell());
  showPage();
}

// The page is left first. Otherwise one of its requests could find the session ended, and report that as news.
async function logOut() {
  page.leave();
  try {
    await post('logout');
    keepKey('');
    showLogin();
  } catch (error) {
    showPage();
    dialog('Still logged in', notice('bad', error.message));
  }
}

function showLogin(cause) {
  closeDialogs();
  page?.leave();
  session = null;
  document.title = 'Log in · Holdfast';
  fill(document.body, login(enter, cause));
  document.querySelector('input').focus();
}

// Of two searches for the session that overlap, only the later counts.
let searches = 0;

async function findSession(linkKey, cause) {
  const own = ++searches;
  const found = await resume(linkKey).catch((error) => ({ error }));
  if (own !== searches) return;
  if (found.role) enter(found);
  else showLogin(found.error?.message ?? cause);
}

// The browser's own event is that of Back or Forward.
addEventListener('popstate', (event) => session && showPage({ isReturn: event.isTrusted }));
moved.addEventListener('change', carryFilter);
onOtherLogin(() => {
  showLogin();
  findSession(null, 'You have logged out in another tab.');
});
addEventListener('click', (event) => {
  const target = event.target.closest('a:not([download])');
  if (target && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    navigate(target.href);
  }
});
addEventListener('keydown', (event) => {
  if (event.key === '/' && session && !event.target.closest('input, select, dialog')) {
    event.preventDefault();
    document.querySelector('.finder input').focus();
  }
});
loggedOut.addEventListener('change', async () => {
  await outcomeRead();
  if (session) showLogin('Your session has ended. Log in again to go on where you were.');
});

const linkRefused = location.hash === '#link-refused' && 'That link was used already, or is too old. Get a new one with "holdfast console link".';
const linkKey = /^#key=(\w+)$/.exec(location.hash)?.[1];
history.replaceState(null, '', location.pathname + location.search);
findSession(linkKey, linkRefused);
