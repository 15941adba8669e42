// The form that sends a command.

import { post } from '../lib/api.js';
import { change } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { field, input, select } from '../lib/forms.js';
import { button, facts, name, notice } from '../lib/parts.js';

// newID makes a UUID of version 7. Browsers have crypto.randomUUID only on HTTPS and on the loopback address.
function newID() {
  const random = [...crypto.getRandomValues(new Uint8Array(9))].map((byte) => byte.toString(16).padStart(2, '0')).join('');
  const digits = `${Date.now().toString(16).padStart(12, '0')}7${random.slice(0, 3)}8${random.slice(3)}`;
  return digits.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

const base64 = (text) => btoa([...new TextEncoder().encode(text)].map((byte) => String.fromCharCode(byte)).join(''));

function pairs(lines) {
  return lines.split('\n').filter((line) => line.trim()).map((line) => {
    const at = line.indexOf('=');
    if (at < 1) throw new Error('Write each user property on a line of its own, as name=value.');
    return [line.slice(0, at), line.slice(at + 1)];
  });
}

function request({ body, encoding, qos, once, correlation, properties, tenant, id, ttl, ...rest }) {
  return {
    ...rest, tenant: tenant.trim(), id: id.trim(), ttl: ttl.trim(), qos: Number(qos), once: Boolean(once),
    ...(encoding === 'base64' ? { payload: body.replace(/\s/g, '') } : { text: body }),
    correlationData: base64(correlation), properties: pairs(properties),
  };
}

const lines = (key, rows) => h('textarea', { name: key, rows, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false' });

// A command cannot be called back, so Enter in a field must not send one that is half written.
function ignoreEnter(event) {
  if (event.key === 'Enter' && event.target.matches('input, select')) event.preventDefault();
}

function send(page, to) {
  const act = async (values) => {
    const sent = await post('commands/send', request({ ...values, ...to }));
    return [
      sent.state === 'pending' ? notice('good', 'The command is stored, and goes to the device in its turn.') : notice('plain', `The command is ${sent.state}.`),
      (sent.warnings ?? []).map((warning) => notice('warn', warning)),
      facts(null, [['ID', name(sent.id)], ['Topic', name(sent.topic)]]),
    ];
  };
  change(page, { title: 'Send a command', verb: 'Send', act }, h('div.stack', { onkeypress: ignoreEnter },
    to
      ? h('p', null, 'To ', name(to.device), ` of tenant ${to.tenant}. If it is away, the command waits for it.`)
      : h('div.grid', null, field('Tenant', input('tenant', page.value('tenant'), { required: true })), field('Device', input('device', page.value('device'), { required: true }))),
    field('Topic', input('topic', '', { placeholder: 'valve/open' }), "The levels after the start of the device's command topics, or a whole topic. It may be empty."),
    field('Payload', lines('body', 4)),
    h('div.grid', null,
      field('The payload is', select('encoding', 'text', [['text', 'Text, sent as typed'], ['base64', 'Bytes, in base64']])),
      field('Time to live', input('ttl', '', { placeholder: 'commands.ttl' }), 'How long it may wait, such as 10m')),
    h('label.check', null, h('input', { type: 'checkbox', name: 'once' }), 'Once: after a fault, lose it rather than send it twice'),
    h('details', null,
      h('summary', null, 'Key, QoS and properties'),
      h('div.stack', null,
        h('div.grid', null,
          field('Key', input('key', ''), 'Replaces pending commands with this key'),
          field('QoS', select('qos', '1', [['0', '0'], ['1', '1'], ['2', '2']])),
          // The ID stays while the form is open, so that another try after a lost answer makes no second command.
          field('ID', input('id', newID()), 'A UUID or an integer'),
          field('Content type', input('contentType', '')),
          field('Response topic', input('responseTopic', '')),
          field('Correlation data', input('correlation', ''), 'As text')),
        field('User properties', lines('properties', 2), 'One on each line, as name=value')))));
}

// sendButton opens the form, for the tenant and device of to if that is given.
export const sendButton = (page, to) => button('Send a command…', () => send(page, to), { class: 'primary' });
