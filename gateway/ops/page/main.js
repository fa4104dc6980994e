// Fetches the report every two seconds and redraws the page.

import {duration} from './format.js';
import * as panels from './panels.js';
import {element} from './widgets.js';

const REFRESH_MS = 2000;
const TIMEOUT_MS = 8000;
const STALE_LAG_SECONDS = 15;

const byId = (id) => document.getElementById(id);

let token = '';  // Kept in memory only, so a reload signs out.
let refusal = '';
let report = null;
let reportTime = null;
let requests = 0;
let timer = 0;

function showState(text, tone, problems) {
  byId('state').textContent = text;
  byId('state').className = `pill ${tone}`;
  document.title = `tickgate: ${text.toLowerCase()}`;
  const lines = [...new Set(problems)].filter(Boolean);
  // A screen reader announces every change to this element.
  if (byId('problems').textContent === lines.join('')) return;
  byId('problems').replaceChildren(...lines.map((line) => element('p', '', line)));
}

function showSignIn() {
  byId('sign-in').hidden = !report.takes_token || token !== '';
  byId('sign-out').hidden = token === '';
  // The token would cross the network in the clear.
  if (window.isSecureContext) return;
  for (const control of byId('sign-in').elements) control.disabled = true;
  byId('token').placeholder = 'Needs HTTPS or a tunnel';
}

function showPanel(name) {
  const panel = byId(name);
  const selection = getSelection();
  if (!selection.isCollapsed && selection.containsNode(panel, true)) return;
  const open = [...panel.querySelectorAll('details[open]')].map((node) => node.dataset.key);
  panel.replaceChildren(...panels[name](report, byId('shade').value));
  for (const node of panel.querySelectorAll('details')) node.open = open.includes(node.dataset.key);
}

function show() {
  const {status} = report;
  const [state, tone] = !status.kafka_up ? ['Kafka is down', 'bad'] :
      status.ready                       ? ['Ready', 'good'] :
                                           ['Not ready', 'warn'];
  const lagAge = status.lag_age_seconds;
  showState(state, tone, [
    refusal,
    status.not_ready_reason,
    lagAge > STALE_LAG_SECONDS ? `Lag was last measured ${duration(lagAge)} ago.` : '',
    ...(status.problems ?? []).map((problem) => problem.message),
    status.history?.problem ? `History cache: ${status.history.problem}` : '',
    ...status.group?.problems ?? [],
  ]);
  const uptime = duration(Math.round((status.time_ns - status.start_time_ns) / 1e9));
  byId('about').textContent = `version ${status.version} · up ${uptime}`;
  showSignIn();
  ['figures', 'topics', 'shards', 'group', 'violations', 'cache', 'clients'].forEach(showPanel);
  document.querySelector('main').hidden = false;
}

async function fetchReport() {
  const response = await fetch('status.json', {
    headers: token ? {Authorization: `Bearer ${token}`} : {},
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  return {code: response.status, text: await response.text()};
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden && report) return;
  const request = ++requests;
  const {code, text} = await fetchReport().catch(() => ({code: 0}));
  if (request !== requests) return;  // Overtaken by signing in or out.
  if (code === 401 && token) return signIn('', `The token was refused: ${text}`);
  timer = setTimeout(refresh, REFRESH_MS);
  document.body.classList.toggle('stale', code !== 200);
  if (code === 200) {
    report = JSON.parse(text);
    reportTime = new Date();
    show();
  } else {
    const since = reportTime ? ` These figures are from ${reportTime.toLocaleTimeString()}.` : '';
    showState('Unreachable', 'bad', [`The gateway does not answer.${since}`]);
  }
}

function signIn(newToken, reason = '') {
  token = newToken;
  refusal = reason;
  byId('token').value = '';
  for (const name of ['group', 'clients']) byId(name).replaceChildren();
  refresh();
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
byId('shade').addEventListener('change', () => showPanel('topics'));
document.addEventListener('visibilitychange', refresh);
refresh();
