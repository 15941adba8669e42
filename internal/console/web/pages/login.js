import { post } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { field, input } from '../lib/forms.js';
import { command, notice } from '../lib/parts.js';

export default function login(enter, cause) {
  const refusal = h('div', null, cause && notice('warn', cause));
  const onsubmit = (event) => {
    event.preventDefault();
    post('login', Object.fromEntries(new FormData(event.target))).then(enter, (error) => fill(refusal, notice('bad', error.message)));
  };
  return h('main.login', null,
    h('form.card.stack', { method: 'post', onsubmit },
      h('h1.brand', null, h('img', { src: '/assets/icon.svg', alt: '' }), 'Holdfast'),
      refusal,
      field('User name', input('userName', '', { required: true, autocomplete: 'username' })),
      field('Password', input('password', '', { required: true, type: 'password', autocomplete: 'current-password' })),
      h('button.primary', null, 'Log in'),
      h('p.muted', null, 'No password? ', command('holdfast console link'), ' prints a link that logs you in.')));
}
