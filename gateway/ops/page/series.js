// Arithmetic on the report's lists. A 64-bit integer may come as a string.

export const sum = (values) => values.reduce((a, b) => a + Number(b), 0);
export const greatest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
export const latest = (series) => series.at(-1) ?? 0;

// Adds series that end at the same time.
export function total(all) {
  const length = greatest(all.map((series) => series.length));
  return Array.from({length}, (_, i) => sum(all.map((series) => series.at(i - length) ?? 0)));
}

// Charts fill their width from the start, and come to span the whole history.
export const slots = (history) => Math.max(history.streams.length, 15);
