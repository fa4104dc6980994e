// The panel of open streams, which the gateway lists with the most delayed first.

import {bytes, count, duration, secondsBetween, shortTopic} from './format.js';
import {clientName, isLate} from './health.js';
import {aside, column, element, figureColumn, foreign, hiddenNote, keyed, muted, note, pill, row, scroller, table} from './widgets.js';

const MAX_CLIENTS = 100;

const COLUMNS = [
  column('Client', 'name'),
  column('State'),
  ...['Late by', 'Records late', 'Backlog'].map(figureColumn),
  column('Topics', 'text'),
  column('Symbols', 'text'),
  column('Updates', 'figure minor'),
  column('Age', 'figure minor'),
];

const LEGEND = 'The most delayed come first. Lateness is a lower bound: the gateway cannot see ' +
    'into a client\'s own buffers, which take some megabytes. "Records late" counts all symbols ' +
    'on its partitions.';

function identity(stream) {
  const who = [
    stream.principal ? foreign(stream.principal) : '',
    ...stream.subject ? [' (', foreign(stream.subject), ')'] : [],
    stream.principal && stream.peer ? ' at ' : '',
    foreign(stream.peer.replace(/^ipv[46]:/, '')),
  ];
  return element(
      'span', '', foreign(clientName(stream)), ' ', stream.relayed ? pill('relay') : '',
      aside(...who));
}

function state(stream, status) {
  if (isLate(stream, status)) return pill('late', 'bad');
  if (!status.kafka_up) return pill('no feed', 'warn');
  const phase = stream.phase.replace('PHASE_', '').replace('UNSPECIFIED', 'STARTING').toLowerCase();
  return pill(phase, phase === 'live' ? 'good' : 'warn');
}

function selection(stream) {
  if (stream.all_symbols) return muted('all');
  const more = stream.symbol_count - stream.symbols.length;
  return foreign(stream.symbols.join(', ') + (more > 0 ? ` and ${count(more)} more` : ''));
}

function streamRow(stream, status) {
  const late = duration(stream.late_seconds);
  return keyed(
      stream.id, row(COLUMNS, [
        identity(stream),
        state(stream, status),
        isLate(stream, status) ? element('strong', 'alarm', `≥ ${late}`) : late,
        count(stream.late_records),
        bytes(stream.backlog_bytes),
        stream.topics.length ? foreign(stream.topics.map(shortTopic).join(', ')) : muted('all'),
        selection(stream),
        count(stream.updates_sent),
        duration(secondsBetween(stream.start_time_ns, status.time_ns)),
      ]));
}

export function clients(report) {
  const {status} = report;
  const rows = status.streams.slice(0, MAX_CLIENTS).map((stream) => streamRow(stream, status));
  const parts =
      rows.length ? [scroller('Clients', table(COLUMNS, rows, 'cards')), note(LEGEND)] : [];
  if (report.view !== 'operator') return [...parts, hiddenNote(report, 'all clients')];
  if (!rows.length) return [note('No streams are open.')];
  if (status.totals.streams > rows.length) {
    parts.push(note(`These are ${rows.length} of ${count(status.totals.streams)} streams.`));
  }
  return parts;
}
