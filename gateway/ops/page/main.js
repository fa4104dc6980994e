// Fetches the report every two seconds and brings the page up to date.

import {clients} from './clients.js';
import {duration, secondsBetween} from './format.js';
import {judge, staleness} from './health.js';
import {cache, figures, group, shards} from './panels.js';
import {patch} from './patch.js';
import {topics} from './topics.js';
import {violations} from './violations.js';
import {element, keyed, withAttributes} from './widgets.js';

const REFRESH_MS = 2000;
const BACKGROUND_REFRESH_MS = 5000;  // For the tab's title.
const TIMEOUT_MS = 8000;

// By the id of the element that each fills.
const PANELS = {
  figures,
  topics,
  clients,
  violations,
  shards,
  group,
  cache
};

const byId = (id) => document.getElementById(id);
const ageOf = (time) => duration(Math.round((Date.now() - time) / 1000));

let token = '';  // Kept in memory only, so a reload signs out.
let refusal = '';
let report = null;
let reportTime = null;
let requests = 0;
let timer = 0;
const opened = new Map();  // See `topics`.
const paused = new Set();
const shownTimes = new Map();  // By panel: the time of the report that it shows.

function showHeadline({headline, tone, findings}) {
  document.title = `${headline} · tickgate`;
  patch(byId('state'), [headline]);
  byId('state').className = `pill ${tone}`;
  const lines = findings.map(({tone, parts}) => element('p', tone, ...parts));
  const refused = withAttributes(keyed('refusal', element('p', 'bad', refusal)), {role: 'alert'});
  patch(byId('problems'), refusal ? [refused, ...lines] : lines);
}

// Dims the panels, unless `age` is empty.
function showAge(age) {
  document.body.classList.toggle('stale', age !== '');
  for (const label of document.querySelectorAll('.age')) patch(label, [age]);
}

function showSignIn() {
  const hadFocus = document.activeElement.closest('#sign-in, #sign-out');
  byId('sign-in').hidden = !report.takes_token || token !== '';
  byId('sign-out').hidden = token === '';
  if (hadFocus?.hidden) byId(token ? 'sign-out' : 'token').focus();
  // The token would cross the network in the clear.
  if (window.isSecureContext) return;
  for (const control of byId('sign-in').elements) control.disabled = true;
  byId('token').placeholder = 'Needs HTTPS or a tunnel';
}

function holdsSelection(name) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(byId(name), true);
}

// A panel stands still while text in it is selected, so that the text can be copied.
function showPanels() {
  for (const [name, draw] of Object.entries(PANELS)) {
    if (shownTimes.has(name) && holdsSelection(name)) {
      paused.add(name);
    } else {
      paused.delete(name);
      shownTimes.set(name, reportTime);
      patch(byId(name), draw(report, {shade: byId('shade').value, opened}));
    }
    byId(name).classList.toggle('paused', paused.has(name));
  }
  byId('paused').hidden = paused.size === 0;
  patch(byId('paused-for'), [ageOf(Math.min(...shownTimes.values()))]);
}

function resume() {
  getSelection().removeAllRanges();
  if (report) showPanels();
}

function show() {
  showHeadline(judge(report));
  if (document.hidden) return;
  const {status} = report;
  const uptime = duration(secondsBetween(status.start_time_ns, status.time_ns));
  patch(byId('about'), [`version ${status.version} · up ${uptime}`]);
  showAge(staleness(report));
  showSignIn();
  showPanels();
  document.querySelector('main').hidden = false;
}

function showUnreachable(code) {
  const cause =
      code ? `The answer is HTTP ${code}, with no report.` : 'The gateway does not answer.';
  const since = report ? ` These figures are from ${reportTime.toLocaleTimeString()}.` : '';
  showHeadline(
      {headline: 'Unreachable', tone: 'bad', findings: [{tone: 'bad', parts: [cause + since]}]});
  showAge(report ? `${ageOf(reportTime)} old` : '');
}

// A proxy may answer in the gateway's place, with anything. `code` is 0 if nothing answered.
async function fetchReport() {
  let code = 0;
  try {
    const response = await fetch('status.json', {
      headers: token ? {Authorization: `Bearer ${token}`} : {},
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const text = await response.text();
    code = response.status;
    return {code, text, fresh: response.ok ? JSON.parse(text) : null};
  } catch {
    return {code};
  }
}

// Why this answer ends the use of the token; empty if it does not.
function refusalOf(code, text) {
  if (code === 401) return `The token was refused: ${text}`;
  if (code === 400 || code === 431) return 'The token was refused: it is too long for a header.';
  // The gateway lacks the issuer's keys. Once a token has worked, a 503 is more likely a proxy's.
  const hasWorked = report && report.view !== 'anonymous';
  return code === 503 && !hasWorked ? `The token could not be checked: ${text}` : '';
}

async function refresh() {
  clearTimeout(timer);
  const request = ++requests;
  const {code, text, fresh} = await fetchReport();
  if (request !== requests) return;  // Overtaken by signing in or out.
  const reason = token && refusalOf(code, text);
  if (reason) return signIn('', reason);
  timer = setTimeout(refresh, document.hidden ? BACKGROUND_REFRESH_MS : REFRESH_MS);
  if (!fresh?.status) return showUnreachable(code);
  report = fresh;
  reportTime = new Date();
  show();
}

// What the last token showed goes at once, whether or not the gateway answers.
function signIn(newToken, reason = '') {
  if (token) {
    report = null;
    paused.clear();
    shownTimes.clear();
    document.querySelector('main').hidden = byId('paused').hidden = true;
    for (const name of [...Object.keys(PANELS), 'problems']) byId(name).replaceChildren();
  }
  token = newToken;
  refusal = reason;
  byId('token').value = '';
  refresh();
}

// A topic's name opens and closes it. A square opens it at that partition.
function openTopic({target}) {
  const topic = target.closest('[data-topic]');
  if (!topic || !target.closest('.opener, .heat')) return;
  const name = topic.dataset.topic;
  const square = target.dataset.partition;
  if (square !== undefined) {
    opened.set(name, Number(square));
  } else if (!opened.delete(name)) {
    opened.set(name, null);
  }
  resume();
  if (square === undefined) return;
  const picked = topic.nextElementSibling.querySelector('.picked');
  const box = picked.closest('.scroller');
  box.scrollTop = picked.offsetTop - box.clientHeight / 2;
}

byId('sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  const entered = byId('token').value.trim();
  if (/^[!-~]+$/.test(entered)) {
    signIn(entered);
  } else {
    signIn('', 'A token is one word of ASCII characters.');
  }
});
byId('sign-out').addEventListener('click', () => signIn(''));
byId('shade').addEventListener('change', resume);
byId('resume').addEventListener('click', resume);
byId('topics').addEventListener('click', openTopic);
document.addEventListener('selectionchange', () => {
  if (![...paused].every(holdsSelection)) showPanels();
});
document.addEventListener('visibilitychange', refresh);
refresh();
