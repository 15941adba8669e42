import { post } from '../lib/api.js';
import { change } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { time } from '../lib/format.js';
import { field, filterForm, input, select, textFilter } from '../lib/forms.js';
import { badge, button, card, command, heading, name, nothing, notice, problems, refresh, when } from '../lib/parts.js';
import { steps, table } from '../lib/table.js';

const kinds = [['basic', 'Basic'], ['scram-sha-256', 'SCRAM-SHA-256'], ['scram-sha-512', 'SCRAM-SHA-512']];
const types = [['', "The role's"], ['device', 'Device'], ['application', 'Application']];

const revocationColumns = [
  { label: 'Revoked (UTC)', cell: (r) => when(r.at) },
  { label: 'Tenant', cell: (r) => r.tenant },
  { label: 'Name', kind: 'wide', cell: (r) => name(r.name) },
  { label: 'Certificates', kind: 'wide', cell: (r) => (r.serial ? ['serial ', name(r.serial)] : 'all up to then') },
];

// changesTo has only the fields that differ from what the form showed, and names the version that it showed.
function changesTo(old, { generate, ...typed }) {
  const values = { ...typed, name: typed.name || old.userName };
  const shown = { ...old, type: old.type ?? '', expires: time(old.expires), password: '' };
  const changed = Object.entries(values).filter(([key, value]) => value !== shown[key]);
  if (changed.length === 0 && !generate) throw new Error('Nothing differs from what is saved, so nothing was changed.');
  return { ...Object.fromEntries(changed), ...(generate && { generate: true }), userName: old.userName, changedAt: old.changedAt };
}

function edit(page, roles, old) {
  const c = old ?? { role: roles.includes('device') ? 'device' : roles[0], kind: 'basic' };
  const act = async (values) => {
    const answer = await (old ? post('credentials/change', changesTo(old, values)) : post('credentials/add', values));
    return [
      notice('good', old ? 'The credential is changed.' : 'The credential is added.'),
      problems(answer),
      answer.password && field('Password', input('generated', answer.password, { readonly: true, onfocus: (event) => event.target.select() }), 'Copy it now. It is shown only this once.'),
    ];
  };
  const roleChoices = [...roles.map((role) => [role, role]), ['viewer', 'viewer (console, reads)'], ['admin', 'admin (console, changes)']];
  const password = input('password', '', { type: 'password', autocomplete: 'new-password' });
  const onGenerate = ({ target: { checked } }) => Object.assign(password, { value: '', disabled: checked, placeholder: checked ? 'to be generated' : '' });
  change(page, { title: old ? 'Change a credential' : 'Add a credential', verb: old ? 'Save' : 'Add', act },
    h('div.grid', null,
      field('User name', input('userName', c.userName, { required: true, readonly: Boolean(old) })),
      field('Tenant', input('tenant', c.tenant, { required: true }), 'An integer or a UUID; "system" for a user of the console who sees every tenant'),
      field('Name in topics', input('name', c.name, { placeholder: 'the user name' }), 'Empty is the user name'),
      field('Role', select('role', c.role, roleChoices), 'A viewer of a tenant logs in to the console, and sees only that tenant. An admin needs the tenant "system".'),
      field('Client type', select('type', c.type ?? '', types)),
      field('Kind', select('kind', c.kind, kinds)),
      field('Expires (UTC)', input('expires', time(c.expires), { placeholder: 'never' }), 'A date, or a duration from now such as 90d'),
      field('Password', password, old ? 'Empty keeps the present one' : 'Empty has one generated')),
    old && h('label.check', null, h('input', { type: 'checkbox', name: 'generate', onchange: onGenerate }), 'Generate a new password'));
}

function remove(page, { userName }) {
  const act = async () => [notice('good', 'The credential is removed.'), problems(await post('credentials/remove', { userName }))];
  change(page, { title: 'Remove a credential', verb: 'Remove', isDangerous: true, act },
    h('p', null, 'This ends the connections and console sessions of ', name(userName), ', and refuses new ones. It cannot be undone.'));
}

function expiry({ expires }) {
  if (!expires) return 'never';
  return Date.parse(expires) < Date.now() ? badge('bad', `expired ${time(expires)}`) : when(expires);
}

export default function credentials(page) {
  let roles = [];
  const columns = [
    { label: 'User name', kind: 'wide', cell: (c) => name(c.userName) },
    { label: 'Tenant', cell: (c) => c.tenant },
    { label: 'Name', kind: 'wide', cell: (c) => name(c.name) },
    { label: 'Role', cell: (c) => [c.role, c.type && h('small', null, `as ${c.type}`)] },
    { label: 'Kind', cell: (c) => badge('plain', c.kind) },
    { label: 'Expires (UTC)', cell: expiry },
    page.mayChange && { kind: 'actions', cell: (c) => [button('Change…', () => edit(page, roles, c)), button('Remove…', () => remove(page, c))] },
  ].filter(Boolean);
  const list = page.region(async (get) => {
    const answer = await get('credentials', { ...page.filter(), ...page.pick('cursor', 'limit') });
    roles = answer.roles;
    const none = nothing(answer, page.value('search') || page.value('tenant') || page.value('cursor') ? 'No credential matches' : 'No credentials yet',
      'A credential lets a client without a certificate sign in. One with the role ', command('viewer'), ' or ', command('admin'), ' logs in to this console.');
    return [
      problems(answer),
      card(null, answer.items.length ? table(columns, answer.items) : none, steps(page, answer, { region: list })),
    ];
  });
  const revocations = page.region(async (get) => {
    const cursor = page.value('revokedCursor');
    const answer = await get('revocations', { ...page.filter(), ...page.pick('limit'), cursor });
    return (answer.items.length > 0 || cursor) && card('Revoked certificates',
      table(revocationColumns, answer.items), steps(page, answer, { parameter: 'revokedCursor', region: revocations }));
  });
  const add = page.mayChange && button('Add…', () => edit(page, roles), { class: 'primary' });
  return [
    heading('Credentials', 'The user names and passwords of clients, and of this console.', add, refresh(page)),
    filterForm(page, [textFilter(page, 'search', 'Search', 'Part of a name'), textFilter(page, 'tenant', 'Tenant')]),
    list,
    revocations,
  ];
}
