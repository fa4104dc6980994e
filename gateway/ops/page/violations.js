// The panel of bad records and broken rules: a row for each mistake, with its latest example.

import {count, duration, secondsBetween, shortTopic} from './format.js';
import {aside, column, element, foreign, keyed, muted, note, row, table} from './widgets.js';

const COLUMNS = [
  column('Topic', 'name'),
  column('Fault and count'),
  column('Latest key'),
  column('Partition/offset'),
  column('Error and remedy', 'prose'),
];

// For a rule that has no example, or none that this viewer may see.
const ADVICE = {
  no_key: 'the record has no key; key it by its symbol',
  key_variant: 'keys differ only in case or white space; spell each symbol one way',
  key_mismatch: 'the payload\'s symbol is not the key; key the record by its symbol',
  key_split: 'one key is on several partitions; have every producer partition by Murmur2',
  option_key: 'options are keyed by contract; key them by root, unless the root is very busy',
  time_backwards: 'an event time went backwards; write each symbol from one producer, in order',
  not_json: 'the payload is not a JSON object; write one object per record',
  partition_count_changed:
      'partitions were added, which moves keys; add them while the feed is idle',
};
const GENERAL_ADVICE = '"tickgate doctor" finds examples, and gives the remedy';

// These rules add up reasons for bad records, which say more.
const SUMS = ['undecodable', 'no_key'];

const spelling = (key) => key.replace(/\s/g, '').toUpperCase();

// One record can break several rules. A key in the wrong case breaks two, of which one keeps its
// first record as the example and the other its latest.
function sameMistake({example: a}, {example: b}) {
  if (!a || !b) return false;
  if (a.partition === b.partition && a.offset === b.offset) return true;
  const ofSpelling = ({reason}) => reason === 'key_mismatch' || reason === 'key_variant';
  return ofSpelling(a) && ofSpelling(b) && spelling(a.key) === spelling(b.key);
}

// Lists of the faults that have one cause.
function mistakes(topic) {
  const rules = Object.entries(topic.violations).filter(([rule]) => !SUMS.includes(rule));
  const counts = {...Object.fromEntries(rules), ...topic.bad_records};
  const found = [];
  for (const reason of Object.keys(counts).sort().filter((reason) => counts[reason] > 0)) {
    const example = topic.examples.find((one) => one.reason === reason);
    const fault = {reason, times: counts[reason], example};
    const known = found.find(([first]) => sameMistake(first, fault));
    if (known) {
      known.push(fault);
    } else {
      found.push([fault]);
    }
  }
  return found;
}

function mistakeRow(topic, faults, nowNs) {
  const lines = (children) =>
      element('div', '', ...children.map((one) => element('div', '', ...one)));
  const [{reason, example}] = faults;
  const errors =
      new Set(faults.map((one) => one.example?.error ?? ADVICE[one.reason] ?? GENERAL_ADVICE));
  const record = example ?
      [
        example.key ? element('code', '', '"', foreign(example.key), '"') : muted('none'),
        element(
            'span', '', `${example.partition}/${example.offset}`,
            aside(`${duration(secondsBetween(example.seen_ns, nowNs))} ago`)),
      ] :
      [muted('no example'), ''];
  return keyed(`${topic.name} ${reason}`, row(COLUMNS, [
                 foreign(shortTopic(topic.name)),
                 lines(faults.map(
                     (one) => [element('code', '', one.reason), muted(` × ${count(one.times)}`)])),
                 ...record,
                 lines([...errors].map((error) => [foreign(error)])),
               ]));
}

export function violations({status}) {
  const rows = status.topics.flatMap(
      (topic) => mistakes(topic).map((faults) => mistakeRow(topic, faults, status.time_ns)));
  const busy = status.topics.filter((topic) => topic.records_unchecked > 0).length;
  const shared = status.topics.some((topic) => topic.partitions.length < topic.partition_count);
  return [
    rows.length ? table(COLUMNS, rows, 'cards') :
                  note(busy ? 'None in a sample.' : 'None since the gateway started.'),
    busy ? note(`Payloads came too fast to check them all on ${busy} of the topics.`) : '',
    shared ? note('Each member checks only its own partitions.') : '',
  ];
}
