// The chart on a device's page: the numbers in its payloads, over time.

import { Chart } from '../lib/chart.js';
import { valuesOf } from '../lib/chartplot.js';
import { day, hour, stamp } from '../lib/chartscale.js';
import { greatest, least } from '../lib/charttable.js';
import { h, visible } from '../lib/dom.js';
import { count, plural, span } from '../lib/format.js';
import { chips, field, input, select } from '../lib/forms.js';
import { button, card, link, notice, problems } from '../lib/parts.js';

const mostFields = 6;
const fieldsAtFirst = 3;
// These are a message's ID, time and version, which are numbers but no readings.
const envelope = ['/i', '/c', '/v'];
// noField stands in the URL for a choice of none, since no parameter means the first few.
const noField = 'none';
const messageTimes = [['created', 'Creation'], ['received', 'Arrival'], ['stored', 'Storing']];
const lengths = [['1 h', hour], ['24 h', day], ['7 d', 7 * day], ['30 d', 30 * day]];

const note = (...content) => h('p.muted', null, content);
const labelOf = (pointer) => (/^\/[^/~]+$/.test(pointer) ? pointer.slice(1) : pointer);
const union = (...lists) => [...new Set(lists.flat())];

function lineOf({ field: pointer, topic, buckets }, colour) {
  const summary = buckets.length ? valuesOf({ min: least(buckets).min, max: greatest(buckets).max }, {}) : '';
  return { label: labelOf(pointer), note: topic ?? (buckets.length > 0 && 'many topics together; choose one to tell them apart'), colour, summary, buckets };
}

function chartOf(answer, chosen) {
  return {
    since: Date.parse(answer.since),
    until: Date.parse(answer.until),
    resolution: answer.bucketMillis,
    unknown: { until: Date.parse(answer.readSince), label: 'Not read' },
    panels: answer.lines.map((line) => ({ lines: [lineOf(line, `colour${chosen.indexOf(line.field)}`)] })),
  };
}

class Readings {
  #page;
  #who;
  #chart;
  #surveys = new Map();
  // seen has what spans have offered beyond the latest messages.
  #seen = { fields: [], topics: [] };
  #keepsSurveys = false;

  constructor(page, who) {
    this.#page = page;
    this.#who = who;
    this.#chart = new Chart('Readings over time', (to) => this.#set({ since: to && stamp(to.since), until: to && stamp(to.until) }));
    this.region = page.region((get) => this.#draw(get));
  }

  // Only Refresh looks for the latest messages again, since that can take long.
  #set(changes) {
    this.#keepsSurveys = true;
    if ('topic' in changes) this.#seen.fields = [];
    this.#page.set(changes, this.region);
  }

  async #survey(get, topic, by) {
    const key = JSON.stringify([topic, by]);
    if (!this.#surveys.has(key)) this.#surveys.set(key, await get('device/fields', { ...this.#who, topic, by }));
    return this.#surveys.get(key);
  }

  async #draw(get) {
    if (!this.#keepsSurveys) this.#surveys.clear();
    this.#keepsSurveys = false;
    const page = this.#page;
    const topic = page.value('topic');
    const all = await this.#survey(get, '', topic ? '' : page.value('by'));
    if (!all.fields.length && !page.value('field')) {
      return card('Readings', note(all.messages ? `No number is in ${all.whole ? 'its' : 'its latest'} ${plural(all.messages, 'message')}, so there is nothing to chart.` : 'It has sent nothing to chart.'));
    }
    const survey = topic ? await this.#survey(get, topic, page.value('by')) : all;
    const chosen = this.#chosen(survey);
    const hasSpan = page.value('since') || page.value('until');
    const period = hasSpan ? page.pick('since', 'until') : { since: survey.since, until: survey.until };
    const asked = { ...this.#who, topic, by: survey.by, ...period, field: chosen, unknown: 'empty' };
    // The controls stay when the answer is a refusal, since they are the way to mend it.
    const answer = chosen.length > 0 && await get('device/series', asked).catch((error) => ({ error }));
    const isDrawn = Boolean(answer.lines);
    if (isDrawn) {
      this.#seen = { fields: union(this.#seen.fields, answer.offered.fields), topics: union(this.#seen.topics, answer.offered.topics) };
      this.#chart.show(chartOf(answer, chosen));
    }
    return card('Readings',
      this.#controls(all, survey, isDrawn ? answer : {}),
      this.#picker(survey, chosen),
      answer.error && notice('bad', answer.error.message),
      !chosen.length && note('Choose a field to chart.'),
      isDrawn && [problems(answer), this.#chart.slot(), this.#remarks(answer, survey), answer.advice?.map((text) => notice('plain', text))]);
  }

  #chosen({ fields }) {
    const asked = this.#page.parameters.getAll('field');
    if (asked.length) return union(asked).filter((pointer) => pointer !== noField);
    return fields.filter((pointer) => !envelope.includes(pointer)).slice(0, fieldsAtFirst);
  }

  #picker(survey, chosen) {
    const offered = union(survey.fields, this.#seen.fields, chosen).sort((a, b) => envelope.includes(a) - envelope.includes(b) || a.localeCompare(b, 'en', { numeric: true }));
    const isFull = chosen.length >= mostFields;
    const picker = chips(isFull ? `Fields (${mostFields} at most)` : 'Fields', 'field', chosen, offered.map((pointer) => [pointer, h('bdi', null, labelOf(pointer))]));
    for (const box of picker.querySelectorAll('input')) {
      box.dataset.key = `field ${box.value}`;
      box.disabled = isFull && !box.checked;
    }
    picker.addEventListener('change', () => {
      const checked = [...picker.querySelectorAll(':checked')].map((box) => box.value);
      // Those that stay keep their order.
      const next = union(chosen.filter((pointer) => checked.includes(pointer)), checked);
      this.#set({ field: next.length ? next : noField });
    });
    return h('div.picker', null, picker);
  }

  #controls(all, survey, answer) {
    const page = this.#page;
    const topics = union(all.topics, this.#seen.topics).sort().map((topic) => [topic, visible(topic)]);
    const choice = (name, value, choices, resets) => select(name, value, choices, { 'data-key': `chart ${name}`, onchange: (event) => this.#set({ ...resets, [name]: event.target.value }) });
    const bound = (name) => input(name, page.value(name) || (answer[name] ? stamp(Date.parse(answer[name])) : ''), { 'data-key': `chart ${name}` });
    const apply = (event) => {
      event.preventDefault();
      const data = new FormData(event.target);
      this.#set({ since: data.get('since').trim(), until: data.get('until').trim() });
    };
    const end = survey.until ? Date.parse(survey.until) : Date.now();
    const latest = ([label, length]) => button(label, () => this.#set({ since: stamp(end - length), until: stamp(end) }), { 'data-key': `chart ${label}`, title: `The ${label} up to its last reading` });
    return h('form.fields', { onsubmit: apply },
      h('div.field.broad', null, field('Topic', choice('topic', page.value('topic'), [['', 'Every topic'], ...topics], { field: null }))),
      field('By the time of', choice('by', survey.by, messageTimes)),
      h('div.field.moment', null, field('From (UTC)', bound('since'))),
      h('div.field.moment', null, field('Until (UTC)', bound('until'))),
      h('div.actions', null, h('button', { 'data-key': 'chart apply' }, 'Apply'), lengths.map(latest)));
  }

  #remarks(answer, survey) {
    const isReduced = answer.lines.some((line) => line.buckets.some((bucket) => bucket.count > 1));
    const filter = { tenant: this.#who.tenant, device: this.#who.name, topic: this.#page.value('topic'), by: answer.by, since: answer.since, until: answer.until };
    return note(
      `${plural(answer.messages, 'message')} ${answer.problems.length ? 'read' : 'in this span'}. `,
      isReduced && `The lines keep the least and the greatest value of every ${span(answer.bucketMillis / 1000)}. `,
      answer.skipped > 0 && `Left out: ${plural(answer.skipped, 'value')} that ${answer.skipped === 1 ? 'is' : 'are'} no finite number. `,
      answer.by === 'created' && survey.uncreated > 0 && `${count(survey.uncreated)} of its latest messages have no time of creation, and show only by arrival or storing. `,
      (survey.more || answer.offered.more) && 'It has more fields or topics than are offered here. ',
      link('List the messages', '/messages', filter));
  }
}

export const readings = (page, who) => new Readings(page, who).region;
