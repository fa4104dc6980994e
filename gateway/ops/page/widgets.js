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

// Text that someone else chose. It can neither widen the page nor reverse what stands beside it.
export function foreign(text) {
  const node = element('bdi', 'foreign', text);
  node.title = text;
  return node;
}

// A heading that starts with '#' is that of a column of figures.
export function table(headings, rows) {
  const classes = headings.map((heading) => heading.startsWith('#') ? 'figure' : '');
  const row = (tag, cells) =>
      element('tr', '', ...cells.map((cell, i) => element(tag, classes[i], cell)));
  return element(
      'table', '', element('thead', '', row('th', headings.map((text) => text.replace('#', '')))),
      element('tbody', '', ...rows.map((cells) => row('td', cells))));
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// The latest value is at the right edge, and the width stands for `slots` values. The top is the
// greatest value or `floor`, whichever is more, so that noise does not look like a peak.
export function sparkline(values, slots, format, {tone = '', floor = 0} = {}) {
  const peak = Math.max(0, ...values);
  const top = Math.max(peak, floor) || 1;
  const left = slots - values.length;
  const line = values.map((value, i) => `${left + i},${97 - 90 * value / top}`).join(' ');
  return shape(
      'svg', {class: `spark ${tone}`, viewBox: `0 0 ${slots - 1} 100`, preserveAspectRatio: 'none'},
      shape('title', {}, `Peak: ${format(peak)}`),
      shape('polygon', {points: `${left},100 ${line} ${slots - 1},100`}),
      shape('polyline', {points: line}));
}

function withLevel(node, level) {
  node.style.setProperty('--level', Math.min(level, 1));
  return node;
}

// `level` is from 0 to 1 in both.
export const bar = (level) => withLevel(element('div', 'bar'), level);

export function heatCell(level, className, title) {
  const node = withLevel(element('i', className), level);
  node.title = title;
  return node;
}
