// Judges a report: who is late, and what is wrong.

import {count, duration, plural, secondsBetween} from './format.js';
import {sum} from './series.js';
import {foreign} from './widgets.js';

// Less lag than this is noise, and is not drawn as a peak.
export const LAG_FLOOR_RECORDS = 100;

const STALE_LAG_SECONDS = 15;
const SILENT_SECONDS = 120;

// For the topic problems whose message has none.
const REMEDIES = {
  stalled: 'Look for a broker that is down, or a partition without a leader.',
};

export const isBehind = (partition, status) =>
    !partition.restoring && partition.lag_seconds > status.max_lag_seconds;

export const isLate = (stream, status) => stream.late_seconds > status.max_lag_seconds;

export const clientName = (stream) =>
    stream.client_name || stream.subject || stream.principal || `stream ${stream.id}`;

// Until it has started, a gateway reports little more than why it is not ready.
const isStarting = (status) => !status.totals;

// In seconds, or null if the gateway knows of no record.
export const lastRecordAge = ({last_record_time_ns}, status) =>
    last_record_time_ns > 0 ? secondsBetween(last_record_time_ns, status.time_ns) : null;

// An old last record is no silence if others wait to be read.
export const isSilent = (topic, status) => lastRecordAge(topic, status) > SILENT_SECONDS &&
    topic.partitions.every((partition) => !(partition.lag_records > 0));

// Why the figures are not current, with their age; empty if they are.
export function staleness({status}) {
  if (isStarting(status)) return '';
  if (status.kafka_up && status.lag_age_seconds <= STALE_LAG_SECONDS) return '';
  // A member without partitions measures no lag, and so has no age to give.
  const age = Math.round(status.lag_age_seconds);
  return age > 1 ? `Kafka last answered ${duration(age)} ago` : 'Kafka does not answer';
}

// A finding is a line under the headline. Its `brief`, if it has one, is part of the headline.
const finding = (tone, brief, ...parts) => ({tone, brief, parts});

function readiness(report) {
  const {status} = report;
  const stale = staleness(report);
  const reason = status.not_ready_reason;
  return [
    reason ? finding(status.kafka_up || isStarting(status) ? 'warn' : 'bad', '', reason) : null,
    stale ? finding(
                status.kafka_up ? 'warn' : 'bad', status.kafka_up ? 'lag unknown' : '',
                `${stale}. The dimmed figures are that old, and lag may be worse than they show.`) :
            null,
  ];
}

function lag({status}) {
  const behind = status.topics.flatMap(
      (topic) => topic.partitions.filter((partition) => isBehind(partition, status))
                     .map((partition) => ({...partition, topic: topic.name})));
  if (!behind.length) return null;
  const worst = behind.reduce((a, b) => b.lag_seconds > a.lag_seconds ? b : a);
  const brief = `${duration(worst.lag_seconds)} behind`;
  const records = plural(sum(behind.map((partition) => partition.lag_records)), 'record');
  return finding(
      'bad', brief, `The gateway is ${brief} on `, foreign(`${worst.topic}/${worst.partition}`),
      `. It has yet to read ${records} on ${plural(behind.length, 'late partition')}.`);
}

function lateClients({status}) {
  const late = status.streams.filter((stream) => isLate(stream, status));
  if (!late.length) return null;
  const [worst] = late;
  const others = late.length > 1 ? ` It is the worst of ${count(late.length)}.` : '';
  return finding(
      'warn', `${plural(late.length, 'client')} late`, 'The client ', foreign(clientName(worst)),
      ` is at least ${duration(worst.late_seconds)} and ${plural(worst.late_records, 'record')}`,
      ` late.${others}`);
}

function problems({status}) {
  const lost = status.totals?.audit_lines_lost;
  const lines = new Set([
    ...status.problems.map(
        ({reason, message}) => REMEDIES[reason] ? `${message}. ${REMEDIES[reason]}` : message),
    ...status.group?.problems ?? [],
    status.history?.problem ? `History cache: ${status.history.problem}` : '',
    lost > 0 ? `The audit log has lost ${plural(lost, 'line')} since the gateway started. ` +
            'The gateway\'s log says why.' :
               '',
  ]);
  lines.delete('');
  lines.delete(status.not_ready_reason);
  return [...lines].map((line, i) => finding('bad', i ? '' : plural(lines.size, 'problem'), line));
}

// The count never falls, so it does not show that anything is wrong now.
function issuerKeys({status}) {
  const failures = status.totals?.jwt_key_failures;
  if (!(failures > 0)) return null;
  return finding(
      '', '',
      `Reading the JWT issuer's keys has failed ${plural(failures, 'time')} since the gateway ` +
          'started. Keys that it has read still work.');
}

// The page does not know the trading hours, so it gives silence no colour.
function silence(report) {
  const {status} = report;
  const fed = status.topics.filter((topic) => lastRecordAge(topic, status) !== null);
  const readable = !staleness(report) && !status.problems.some(({reason}) => reason === 'stalled');
  if (!fed.length || !readable || !fed.every((topic) => isSilent(topic, status))) return null;
  const age = duration(Math.min(...fed.map((topic) => lastRecordAge(topic, status))));
  return finding(
      '', `silent for ${age}`,
      `This gateway's partitions have had no record for ${age}. If the market is open, look at ` +
          'the producers.');
}

// The headline with its tone, and the findings that explain it.
export function judge(report) {
  const {status} = report;
  const behind = lag(report);
  const findings = [
    ...readiness(report), behind, ...problems(report), lateClients(report), silence(report),
    issuerKeys(report)
  ].filter(Boolean);
  if (isStarting(status)) return {headline: 'Starting', tone: 'warn', findings};
  if (!status.kafka_up) return {headline: 'Kafka is down', tone: 'bad', findings};

  const briefs = findings.filter((one) => one.brief);
  const state = !status.ready ? ['Not ready'] : behind ? [] : ['Ready'];
  const headline = [...state, ...briefs.map((one) => one.brief)].join(', ');
  const troubled = !status.ready || briefs.some((one) => one.tone);
  return {
    headline,
    tone: behind      ? 'bad' :
        troubled      ? 'warn' :
        briefs.length ? '' :
                        'good',
    findings
  };
}
