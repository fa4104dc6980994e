// Each panel turns the report from status.json into elements.

import {bytes, count, duration, percent, ranges, shortTopic} from './format.js';
import {bar, element, foreign, heatCell, muted, note, pill, sparkline, table} from './widgets.js';

const MAX_CLIENTS = 100;
const MAX_HEAT_CELLS = 1000;
const LAG_FLOOR_RECORDS = 100;
const LATE_SECONDS = 5;

const RULES = {
  no_key: 'Records have no usable key',
  key_variant: 'Keys differ only in case or spacing',
  key_mismatch: 'The key is not the payload\'s symbol',
  key_split: 'One key is on several partitions',
  option_key: 'Options are keyed by contract',
  time_backwards: 'Event time went backwards',
  undecodable: 'Payloads cannot be decoded',
  wrapped_key: 'Keys are JSON or framed',
  event_time_far: 'Event times lie years from Kafka times',
  kafka_time_bad: 'Kafka times are unset or in the wrong unit',
  partition_count_changed: 'Partitions were added',
};

const sum = (values) => values.reduce((a, b) => a + Number(b), 0);
const latest = (series) => series.at(-1) ?? 0;
const greatest = (values) => values.reduce((a, b) => Math.max(a, b), 0);

// Charts fill their width from the start, and come to span the whole history.
const slots = (history) => Math.max(history.streams.length, 15);

// Adds series that end at the same time.
function total(all) {
  const length = greatest(all.map((series) => series.length));
  return Array.from({length}, (_, i) => sum(all.map((series) => series.at(i - length) ?? 0)));
}

export function figures({status, history}) {
  const totals = status.totals ?? {};
  const partitions = status.topics.flatMap((topic) => topic.partitions);
  const figure = (name, series, format, detail, style, value = latest(series)) => element(
      'section', '', element('h2', '', name), element('strong', '', format(value)), muted(detail),
      sparkline(series, slots(history), format, style));
  return [
    figure(
        'Records in', total(history.topics.map((topic) => topic.rate)), (n) => `${count(n)}/s`,
        `${count(partitions.length)} partitions`),
    figure(
        'Updates out', history.updates_rate, (n) => `${count(n)}/s`,
        `${bytes(totals.bytes_sent ?? 0)} sent`),
    figure(
        'Lag in records', total(history.topics.map((topic) => topic.lag_records)), count,
        `at most ${duration(greatest(partitions.map((partition) => partition.lag_seconds)))}`,
        {tone: 'lag', floor: LAG_FLOOR_RECORDS},
        sum(partitions.map((partition) => partition.lag_records))),
    figure(
        'Streams', history.streams, count, `${count(totals.streams_behind ?? 0)} catching up`, {},
        totals.streams ?? 0),
    figure('CPU', history.cpu_cores, percent, 'of one core'),
    figure('Memory', history.resident_bytes, bytes, `${count(totals.rows ?? 0)} rows`),
  ];
}

// Shades are relative to the topic's busiest partition, which is what shows a skew.
function heatMap(topic, rates, shade) {
  const owned = new Map(topic.partitions.map((p, i) => [p.partition, {...p, rate: rates[i]}]));
  const floor = shade === 'lag_records' ? LAG_FLOOR_RECORDS : 1;
  const top = Math.max(floor, greatest([...owned.values()].map((p) => p[shade])));
  const cells = Array.from({length: Math.min(topic.partition_count, MAX_HEAT_CELLS)}, (_, id) => {
    const p = owned.get(id);
    if (!p) return heatCell(0, 'elsewhere', `Partition ${id} is not read by this gateway`);
    const state = p.restoring ? 'restoring' : p.lag_seconds > LATE_SECONDS ? 'late' : '';
    return heatCell(
        p[shade] / top, state,
        `Partition ${id} ${state}\n${count(p.rate)} records/s\n${count(p.rows)} rows\n` +
            `Lag: ${count(p.lag_records)} records, ${duration(p.lag_seconds)}\n` +
            `Next offset: ${p.next_offset}`);
  });
  const more = topic.partition_count - cells.length;
  return element('div', `heat ${shade}`, ...cells, more > 0 ? muted(`+${more}`) : '');
}

export function topics({status, history}, shade) {
  if (!status.topics.length) return [note('No topics yet. "tickgate topics create" makes them.')];
  const span = `Last ${duration(slots(history) * history.interval_seconds)}`;
  const rows = status.topics.map((topic, i) => {
    const {rate, lag_records, partition_rates} = history.topics[i];
    const each = (field) => topic.partitions.map((partition) => partition[field]);
    return [
      foreign(topic.name),
      count(latest(rate)),
      sparkline(rate, slots(history), count),
      count(sum(each('lag_records'))),
      sparkline(lag_records, slots(history), count, {tone: 'lag', floor: LAG_FLOOR_RECORDS}),
      duration(greatest(each('lag_seconds'))),
      count(sum(each('rows'))),
      heatMap(topic, partition_rates, shade),
    ];
  });
  return [table(
      ['Topic', '#Records/s', span, '#Lag', span, '#Behind', '#Rows', 'Partitions'], rows)];
}

export function shards({status, history}) {
  const rows = status.shards.map((shard, i) => {
    const {rate, busy} = history.shards[i] ?? {rate: 0, busy: 0};
    return [String(i), bar(busy), percent(busy), count(rate), count(shard.queued_batches)];
  });
  const lanes = status.lanes.map((lane) => `${lane.name}: ${count(lane.queued_batches)}`);
  return [
    table(['Shard', 'Load', '#Busy', '#Records/s', '#Queued'], rows),
    lanes.length ? note(`Batches queued in ${lanes.join(', ')}`) : '',
  ];
}

function assignment(partitions) {
  const byTopic = new Map();
  for (const name of partitions) {
    const [topic, id] = name.split('/');
    if (!byTopic.has(topic)) byTopic.set(topic, []);
    byTopic.get(topic).push(Number(id));
  }
  return [...byTopic].map(([topic, ids]) => note(`${shortTopic(topic)}: ${ranges(ids)}`));
}

function hidden({takes_token}, what) {
  if (takes_token) return note(`Sign in with an operator's token to see ${what}.`);
  return note(`Run "tickgate status" to see ${what}; this page does not know who you are.`);
}

export function group(report) {
  const group = report.status.group;
  if (report.view !== 'operator') return [hidden(report, 'the members')];
  if (!group?.name) return [note('Not in a group yet.')];
  const members = group.members.map((member) => {
    const details = element(
        'details', '',
        element(
            'summary', '', foreign(member.address || member.client_id), ' ',
            member.is_self ? pill('this one') : '',
            member.address || member.is_self ? '' : pill('not a gateway', 'bad'), ' ',
            muted(`${member.partitions.length} partitions`)),
        ...assignment(member.partitions));
    details.dataset.key = `${member.client_id} ${member.address}`;
    return details;
  });
  if (!members.length) members.push(note('The broker has not listed its members.'));
  const rebalances = muted(` · rebalances: ${count(group.rebalances)}`);
  return [element('p', '', foreign(group.name), rebalances), ...members];
}

export function violations({status}) {
  const rows = status.topics.flatMap((topic) => {
    const describe = (reason) => {
      const example = topic.examples.find((one) => one.reason === reason);
      if (!example) return [muted(RULES[reason] ?? '')];
      const place = ` at ${example.partition}/${example.offset}: `;
      return [foreign(example.key), muted(place), foreign(example.error)];
    };
    // A bad record's reason says more than the rules that sum those up.
    const counts = {...topic.violations, undecodable: 0, ...topic.bad_records};
    return Object.keys(counts).sort().filter((reason) => counts[reason] > 0).map(
        (reason) =>
            [foreign(shortTopic(topic.name)),
             element('span', 'wraps', reason, ' ', ...describe(reason)), count(counts[reason])]);
  });
  const busy = status.topics.filter((topic) => topic.records_unchecked > 0);
  const sampled = busy.length ?
      [note(`Payloads came too fast to check them all on ${busy.length} of the topics.`)] :
      [];
  if (rows.length) return [table(['Topic', 'What, and its latest example', '#Count'], rows), ...sampled];
  return [note(busy.length ? 'None in a sample.' : 'None since the gateway started.'), ...sampled];
}

function coverage(topic, nowNs) {
  if (topic.history_problem)
    return element('span', 'wraps', `Not cached: ${topic.history_problem}`);
  if (!(topic.history_start_ns > 0)) return muted('not yet');
  const age = duration(Math.max(0, Math.round((nowNs - topic.history_start_ns) / 1e9)));
  const since = new Date(topic.history_start_ns / 1e6).toLocaleString();
  return element('span', '', since, ' ', muted(`${age} ago`));
}

export function cache({status}) {
  const cache = status.history;
  if (!cache) return [note('Off. --history-bytes turns it on.')];
  const figures = [
    bar(cache.bytes / cache.bytes_limit),
    `${bytes(cache.bytes)} of ${bytes(cache.bytes_limit)}`,
    ...[cache.records_served, cache.records_backfilled, cache.failures].map(count),
  ];
  const rows = status.topics.map((topic) => [foreign(topic.name), coverage(topic, status.time_ns)]);
  return [
    table(['Use', '#On disk', '#Records served', '#Backfilled', '#File failures'], [figures]),
    rows.length ? table(['Topic', 'Cached since'], rows) : '',
  ];
}

function selection(stream) {
  if (stream.all_symbols) return muted('all');
  const more = stream.symbol_count - stream.symbols.length;
  return foreign(stream.symbols.join(', ') + (more > 0 ? ` and ${count(more)} more` : ''));
}

export function clients(report) {
  const {streams, totals, time_ns} = report.status;
  const rows = streams.slice(0, MAX_CLIENTS).map((stream) => {
    const phase =
        stream.phase.replace('PHASE_', '').replace('UNSPECIFIED', 'STARTING').toLowerCase();
    return [
      element(
          'span', '', foreign(stream.client_name || `stream ${stream.id}`), ' ',
          stream.relayed ? pill('relay') : ''),
      foreign([stream.principal, stream.peer].filter(Boolean).join(' at ')),
      stream.topics.length ? foreign(stream.topics.map(shortTopic).join(', ')) : muted('all'),
      selection(stream),
      pill(phase, phase === 'live' ? 'good' : 'warn'),
      bytes(stream.backlog_bytes),
      count(stream.updates_sent),
      duration(Math.max(0, Math.round((time_ns - stream.start_time_ns) / 1e9))),
    ];
  });
  const headings = ['Client', 'From', 'Topics', 'Symbols', 'Phase', '#Backlog', '#Updates', '#Age'];
  const parts = rows.length ? [table(headings, rows)] : [];
  if (report.view !== 'operator') return [...parts, hidden(report, 'all clients')];
  if (!rows.length) return [note('No streams are open.')];
  if (totals?.streams > rows.length) {
    parts.push(note(`The ${rows.length} of ${count(totals.streams)} with the largest backlog.`));
  }
  return parts;
}
