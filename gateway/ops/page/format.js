// Figures as people read them.

export function count(value) {
  const digits = {maximumSignificantDigits: 3};
  return Number(value).toLocaleString(
      'en',
      value < 1e4 && value >= 100 ? {maximumFractionDigits: 0} : {notation: 'compact', ...digits});
}

export function bytes(value) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  return `${count(value / 1024 ** power)} ${units[power]}`;
}

export function duration(seconds) {
  if (seconds === 0) return '0 s';
  const units = [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's'], [1e-3, 'ms'], [1e-6, 'µs']];
  const [size, name] = units.find(([size]) => seconds >= size) ?? units.at(-1);
  return `${+ (seconds / size).toFixed(seconds < 10 * size ? 1 : 0)} ${name}`;
}

export const percent = (share) => `${(share * 100).toFixed(share < 0.1 ? 1 : 0)}%`;

export const shortTopic = (name) => name.replace(/^market_data\./, '');

// [0, 1, 2, 5] as "0-2, 5".
export function ranges(numbers) {
  const runs = [];
  for (const number of [...numbers].sort((a, b) => a - b)) {
    if (runs.at(-1)?.[1] === number - 1) {
      runs.at(-1)[1] = number;
    } else {
      runs.push([number, number]);
    }
  }
  return runs.map(([first, last]) => first === last ? first : `${first}-${last}`).join(', ');
}

// Whole seconds from one time in nanoseconds to another, which a clock's step cannot make negative.
export const secondsBetween = (fromNs, toNs) => Math.max(0, Math.round((toNs - fromNs) / 1e9));

export const plural = (number, noun) =>
    `${count(number)} ${noun}${Number(number) === 1 ? '' : 's'}`;
