// The panel of topics, each of which opens to a table of its partitions.

import {count, duration, plural} from './format.js';
import {isBehind, isSilent, LAG_FLOOR_RECORDS, lastRecordAge, staleness} from './health.js';
import {greatest, latest, slots, sum} from './series.js';
import {column, element, figureColumn, foreign, heatCell, keyed, muted, note, pill, row, scroller, spanning, sparkline, table, withAttributes} from './widgets.js';

const MAX_PARTITIONS = 1000;  // Of one topic.

const PARTITION_COLUMNS = [
  column('Partition'),
  column('State'),
  ...['Behind', 'Lag', 'Records/s', 'Rows', 'Next offset'].map(figureColumn),
];

// Who reads each "topic/partition". Only an operator is told.
function owners(status) {
  const others = (status.group?.members ?? []).filter((member) => !member.is_self);
  return new Map(others.flatMap(
      (member) => member.partitions.map((name) => [name, member.address || member.client_id])));
}

// All of a topic's partitions. Those that this gateway does not read have no figures.
function partitionsOf({status, history}, index, ownerOf) {
  const topic = status.topics[index];
  const rates = history.topics[index].partition_rates;
  const all = Array.from(
      {length: topic.partition_count},
      (_, id) => ({partition: id, state: 'elsewhere', owner: ownerOf.get(`${topic.name}/${id}`)}));
  topic.partitions.forEach((partition, i) => {
    const state = partition.restoring ? 'restoring' : isBehind(partition, status) ? 'behind' : '';
    all[partition.partition] = {...partition, rate: rates[i], state};
  });
  return all;
}

const isHere = (partition) => partition.state !== 'elsewhere';

function readBy(partitions, status) {
  const names = [...new Set(partitions.map((partition) => partition.owner))].filter(Boolean);
  if (names.length) return element('span', 'muted', 'Read by ', foreign(names.join(', ')));
  // Partitions may have no owner while the gateway joins, or if the members are known and have
  // none.
  const theirs = status.ready && !status.group?.members.length;
  return muted(theirs ? 'Read by another member' : 'Not read here');
}

// Shades are relative to the topic's busiest partition, which is what shows a skew.
function heatMap(partitions, shade) {
  const floor = shade === 'lag_records' ? LAG_FLOOR_RECORDS : 1;
  const top = Math.max(floor, greatest(partitions.filter(isHere).map((p) => p[shade])));
  const cells = partitions.slice(0, MAX_PARTITIONS)
                    .map(
                        (p) => withAttributes(
                            heatCell(isHere(p) ? p[shade] / top : 0, p.state),
                            {'data-partition': p.partition, title: `Partition ${p.partition}`}));
  const more = partitions.length - cells.length;
  const here = partitions.filter(isHere).length;
  return element(
      'div', `heat ${shade}`, ...cells, more > 0 ? muted(`+${more}`) : '',
      here > 0 && here < partitions.length ? muted(`${here} of ${partitions.length} here`) : '');
}

// Those in trouble come first, and those of other members last.
function partitionTable(partitions, status, picked) {
  const rank = (p) => ['behind', 'restoring', '', 'elsewhere'].indexOf(p.state);
  const sorted = [...partitions].sort((a, b) => rank(a) - rank(b));
  const shown = sorted.filter((p, i) => i < MAX_PARTITIONS || p.partition === picked);
  const cells = (p) =>
      [p.state ? pill(p.state, p.state === 'behind' ? 'bad' : 'warn') : muted('here'),
       duration(p.lag_seconds),
       ...[p.lag_records, p.rate, p.rows].map(count),
       String(p.next_offset),
  ];
  const rows = shown.map((p) => {
    const rest =
        isHere(p) ? cells(p) : [spanning(PARTITION_COLUMNS.length - 1, readBy([p], status))];
    const tr = keyed(p.partition, row(PARTITION_COLUMNS, [String(p.partition), ...rest]));
    tr.classList.toggle('picked', p.partition === picked);
    return tr;
  });
  return table(PARTITION_COLUMNS, rows);
}

function details({status, history}, index, partitions, picked) {
  const {rate, lag_records} = history.topics[index];
  const peaks = `Peaks in the charts: ${count(greatest(rate))} records/s, and a lag of ` +
      `${plural(greatest(lag_records), 'record')}.`;
  const cut = partitions.length > MAX_PARTITIONS ?
      ` The table has ${count(MAX_PARTITIONS)} of ${count(partitions.length)} partitions.` :
      '';
  const label = `Partitions of ${status.topics[index].name}`;
  return [
    scroller(label, partitionTable(partitions, status, picked)),
    partitions.some(isHere) ? note(peaks + cut) : '',
  ];
}

function lastRecord(report, topic, stalled) {
  const age = lastRecordAge(topic, report.status);
  if (age === null) return muted('none seen');
  // While Kafka cannot be read, nobody knows whether the feed is silent.
  const silent = isSilent(topic, report.status) && !stalled && !staleness(report);
  return silent ? pill(`silent ${duration(age)}`, 'quiet') : `${duration(age)} ago`;
}

function topicFigures(report, index, problem) {
  const {status, history} = report;
  const {partitions} = status.topics[index];
  const {rate, lag_records} = history.topics[index];
  const each = (field) => partitions.map((partition) => partition[field]);
  const seconds = greatest(each('lag_seconds'));
  const stalled = problem?.reason === 'stalled';
  const behind = partitions.some((partition) => isBehind(partition, status));
  return [
    behind      ? pill(duration(seconds), 'bad') :
        stalled ? 'unknown' :
                  duration(seconds),
    count(sum(each('lag_records'))),
    sparkline(lag_records, slots(history), {tone: 'lag', floor: LAG_FLOOR_RECORDS}),
    count(latest(rate)),
    sparkline(rate, slots(history)),
    lastRecord(report, status.topics[index], stalled),
    count(sum(each('rows'))),
  ];
}

function legend(shade) {
  const item = (swatch, text) => element('span', '', element('span', `swatch ${swatch}`), text);
  const measure = {rate: 'records/s', lag_records: 'lag', rows: 'rows'}[shade];
  return element(
      'p', `muted legend ${shade}`, item('scale', `less to more ${measure}`),
      item('behind', 'behind'), item('restoring', 'restoring'),
      item('elsewhere', 'another member\'s'),
      element('span', '', 'A square is a partition. Press one, or a topic\'s name, for figures.'));
}

// `opened` maps the name of each open topic to the partition that was picked in it, if any.
export function topics(report, {shade, opened}) {
  const {status, history} = report;
  if (!status.topics.length) return [note('No topics yet. "tickgate topics create" makes them.')];
  const span = column(`Last ${duration(slots(history) * history.interval_seconds)}`, 'chart');
  const columns = [
    column('Topic', 'name'), figureColumn('Behind'), figureColumn('Lag'), span,
    figureColumn('Records/s'), span, figureColumn('Last record'), column('Rows', 'figure minor'),
    column('Partitions', 'partitions')
  ];
  const ownerOf = owners(status);
  const problems = new Map(status.problems.map((problem) => [problem.topic, problem]));
  const rows = status.topics.flatMap((topic, index) => {
    const partitions = partitionsOf(report, index, ownerOf);
    const problem = problems.get(topic.name);
    const open = opened.has(topic.name);
    const name = element(
        'span', '',
        withAttributes(element('button', 'opener', foreign(topic.name)), {'aria-expanded': open}),
        ' ', problem ? pill(problem.reason, 'bad') : '');
    const figures = topic.partitions.length ?
        topicFigures(report, index, problem) :
        [spanning(columns.length - 2, readBy(partitions, status))];
    const summary = withAttributes(
        keyed(topic.name, row(columns, [name, ...figures, heatMap(partitions, shade)])),
        {'data-topic': topic.name});
    if (!open) return [summary];
    const more = details(report, index, partitions, opened.get(topic.name));
    return [
      summary, keyed(`${topic.name}/`, element('tr', 'details', spanning(columns.length, ...more)))
    ];
  });
  return [table(columns, rows, 'cards'), legend(shade)];
}
