// The shell: who is logged in, the navigation, and the page that the URL names.

import { address, keepKey, loggedOut, post, resume } from './lib/api.js';
import { closeDialogs, dialog, outcomeRead } from './lib/dialog.js';
import { fill, h } from './lib/dom.js';
import { input } from './lib/forms.js';
import { navigate, Page } from './lib/page.js';
import { button, empty, heading, link, name, notice } from './lib/parts.js';
import analytics from './pages/analytics.js';
import audit from './pages/audit.js';
import channels from './pages/channels.js';
import commands from './pages/commands.js';
import credentials from './pages/credentials.js';
import device from './pages/device.js';
import devices from './pages/devices.js';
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

const notFound = () => [heading('Not found'), empty('There is no such page', link('Go to the overview', '/'))];

let session;
let page;

function shell() {
  const find = (event) => {
    event.preventDefault();
    navigate(address('/trace', { id: new FormData(event.target).get('id').trim() }));
    event.target.reset();
  };
  return [
    button('Skip to the page', () => document.querySelector('h1').focus(), { class: 'skip' }),
    h('div.shell', null,
      h('a.brand', { href: '/' }, h('img', { src: '/assets/icon.svg', alt: '' }), 'Holdfast'),
      h('form.finder', { role: 'search', onsubmit: find },
        input('id', '', { type: 'search', required: true, placeholder: 'Where is my message? Paste its ID', 'aria-label': 'Trace a message by its ID' })),
      h('div.user', null, h('span', null, name(session.userName), ` · ${session.role}`), button('Log out', logOut)),
      h('nav.menu', { 'aria-label': 'Pages of the console' },
        groups.map(([title, members]) => [h('span', null, title), members.map(([path, label]) => h('a', { href: path }, label))])),
      h('main')),
  ];
}

function showPage() {
  const [, title, draw, entry = location.pathname] = routes.find(([path]) => path === location.pathname) ?? [null, 'Not found', notFound];
  closeDialogs();
  page?.leave();
  page = new Page(session);
  document.title = `${title} · Holdfast`;
  fill(document.querySelector('main'), draw(page));
  page.reload();
  scrollTo(0, 0);
  for (const item of document.querySelectorAll('.menu a')) {
    item.ariaCurrent = item.pathname === entry ? 'page' : null;
  }
  document.querySelector('h1').focus({ preventScroll: true });
}

function enter(granted) {
  if (granted.key) keepKey(granted.key);
  session = granted;
  fill(document.body, shell());
  showPage();
}

// The page is left first. Otherwise one of its requests could find the session ended, and report that as news.
async function logOut() {
  page.leave();
  try {
    await post('logout');
    showLogin();
  } catch (error) {
    showPage();
    dialog('Still logged in', notice('bad', error.message));
  }
}

function showLogin(cause) {
  page?.leave();
  session = null;
  document.title = 'Log in · Holdfast';
  fill(document.body, login(enter, cause));
  document.querySelector('input').focus();
}

addEventListener('popstate', () => session && showPage());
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
resume(linkKey).then((found) => (found.role ? enter(found) : showLogin(linkRefused)), (error) => showLogin(error.message));
