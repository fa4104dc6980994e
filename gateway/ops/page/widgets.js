// The only code that makes elements. Strings become text nodes and are never parsed as HTML, which
// the Content-Security-Policy would refuse anyway.

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export const muted = (text) => element('span', 'muted', text);
export const note = (text) => element('p', 'muted', text);
export const pill = (text, tone = '') => element('span', `pill ${tone}`, text);

export function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

// Lets `patch` follow a node whose place among its siblings changes.
export const keyed = (key, node) => withAttributes(node, {'data-key': key});

// Text that someone else chose. It can neither widen the page nor reverse what stands beside it.
export const foreign = (text) => element(
    'bdi', 'foreign',
    String(text).replace(
        /\p{Bidi_Control}/gu, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`));

// A second line under a cell's main text.
export const aside = (...children) => element('span', 'muted aside', ...children);

export const column = (title, className = '') => ({title, className});
export const figureColumn = (title) => column(title, 'figure');

// A cell that takes the place of several.
export const spanning = (colspan, ...children) =>
    withAttributes(element('td', 'spanning', ...children), {colspan});

// Each cell carries its column's title, which a narrow screen shows in place of the heading.
export function row(columns, cells) {
  const tr = element('tr', '');
  let next = 0;
  for (const cell of cells) {
    const {title, className} = columns[next];
    const td = cell instanceof HTMLTableCellElement ?
        cell :
        withAttributes(element('td', className, cell), {'data-label': title});
    tr.append(td);
    next += td.colSpan;
  }
  return tr;
}

// Each of `rows` is a list of cells, or a `row`.
export function table(columns, rows, className = '') {
  const headings = columns.map(({title, className}) => element('th', className, title));
  return element(
      'table', className, element('thead', '', element('tr', '', ...headings)),
      element('tbody', '', ...rows.map((one) => Array.isArray(one) ? row(columns, one) : one)));
}

// A box that scrolls, by the keyboard too.
export const scroller = (label, child) => withAttributes(
    element('div', 'scroller', child), {tabindex: 0, role: 'region', 'aria-label': label});

export function hiddenNote({takes_token}, what) {
  if (takes_token) return note(`Sign in with an operator's token to see ${what}.`);
  return note(`Run "tickgate status" to see ${what}; this page does not know who you are.`);
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  node.append(...children);
  return withAttributes(node, attributes);
}

// The latest value is at the right edge, and the width stands for `slots` values. The top is the
// greatest value or `floor`, whichever is more, so that noise does not look like a peak.
export function sparkline(values, slots, {tone = '', floor = 0} = {}) {
  const top = Math.max(floor, ...values) || 1;
  const left = slots - values.length;
  const line = values.map((value, i) => `${left + i},${97 - 90 * value / top}`).join(' ');
  return shape(
      'svg', {
        class: `spark ${tone}`,
        viewBox: `0 0 ${slots - 1} 100`,
        preserveAspectRatio: 'none',
        'aria-hidden': true
      },
      shape('polygon', {points: `${left},100 ${line} ${slots - 1},100`}),
      shape('polyline', {points: line}));
}

function withLevel(node, level) {
  node.style.setProperty('--level', Math.min(level, 1));
  return node;
}

// `level` is from 0 to 1 in both.
export const bar = (level) => withLevel(element('div', 'bar'), level);

export const heatCell = (level, className) => withLevel(element('i', className), level);
