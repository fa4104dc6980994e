// The small panels. Each turns the report from status.json into elements.

import {bytes, count, duration, percent, plural, ranges, secondsBetween, shortTopic} from './format.js';
import {isBehind, isLate, LAG_FLOOR_RECORDS} from './health.js';
import {greatest, latest, slots, sum, total} from './series.js';
import {bar, column, element, figureColumn, foreign, hiddenNote, keyed, muted, note, pill, sparkline, table} from './widgets.js';

const SHARD_COLUMNS =
    [column('Shard'), column('Load'), ...['Busy', 'Records/s', 'Queued'].map(figureColumn)];
const CACHE_COLUMNS = [
  column('Use', 'name'),
  ...['On disk', 'Records served', 'Backfilled', 'File failures'].map(figureColumn),
];

export function figures({status, history}) {
  const totals = status.totals ?? {};
  const partitions = status.topics.flatMap((topic) => topic.partitions);
  const everywhere = sum(status.topics.map((topic) => topic.partition_count));
  const here = partitions.length < everywhere ? `${count(partitions.length)} of ` : '';
  const late = status.streams.filter((stream) => isLate(stream, status)).length;
  const perSecond = (rate) => `${count(rate)}/s`;
  const figure = (name, series, format, detail, {value = latest(series), alarm, chart} = {}) =>
      element(
          'section', alarm ? 'alarm' : '', element('h2', '', name),
          element('strong', '', format(value)), muted(detail),
          muted(`peak ${format(greatest([...series, value]))}`),
          sparkline(series, slots(history), chart));
  return [
    figure(
        'Records in', total(history.topics.map((topic) => topic.rate)), perSecond,
        here + plural(everywhere, 'partition')),
    figure('Updates out', history.updates_rate, perSecond, `${bytes(totals.bytes_sent ?? 0)} sent`),
    figure(
        'Lag in records', total(history.topics.map((topic) => topic.lag_records)), count,
        `at most ${duration(greatest(partitions.map((partition) => partition.lag_seconds)))}`, {
          value: sum(partitions.map((partition) => partition.lag_records)),
          alarm: partitions.some((partition) => isBehind(partition, status)),
          chart: {tone: 'lag', floor: LAG_FLOOR_RECORDS},
        }),
    figure(
        'Streams', history.streams, count,
        late ? `${count(late)} late` : `${count(totals.streams_behind ?? 0)} catching up`,
        {value: totals.streams ?? 0, alarm: late > 0}),
    figure('CPU', history.cpu_cores, percent, 'of one core'),
    figure('Memory', history.resident_bytes, bytes, plural(totals.rows ?? 0, 'row')),
  ];
}

export function shards({status, history}) {
  const rows = status.shards.map((shard, i) => {
    const {rate, busy} = history.shards[i] ?? {rate: 0, busy: 0};
    return [String(i), bar(busy), percent(busy), count(rate), count(shard.queued_batches)];
  });
  const lanes = status.lanes.map((lane) => `${lane.name}: ${count(lane.queued_batches)}`);
  return [
    table(SHARD_COLUMNS, rows),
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

export function group(report) {
  const group = report.status.group;
  if (report.view !== 'operator') return [hiddenNote(report, 'the members')];
  if (!group?.name) return [note('Not in a group yet.')];
  const members = group.members.map((member) => {
    const details = element(
        'details', '',
        element(
            'summary', '', foreign(member.address || member.client_id), ' ',
            member.is_self ? pill('this one') : '',
            member.address || member.is_self ? '' : pill('not a gateway', 'bad'), ' ',
            muted(plural(member.partitions.length, 'partition'))),
        ...assignment(member.partitions));
    return keyed(`${member.client_id} ${member.address}`, details);
  });
  if (!members.length) members.push(note('The broker has not listed its members.'));
  const rebalances = muted(` · rebalances: ${count(group.rebalances)}`);
  return [element('p', '', foreign(group.name), rebalances), ...members];
}

function coverage(topic, nowNs) {
  if (topic.history_problem) return `Not cached: ${topic.history_problem}`;
  if (!topic.partitions.length) return muted('not read here');
  if (!(topic.history_start_ns > 0)) return muted('not yet');
  const age = duration(secondsBetween(topic.history_start_ns, nowNs));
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
    table(CACHE_COLUMNS, [figures], 'cards'),
    rows.length ? table([column('Topic'), column('Cached since')], rows) : '',
  ];
}
