// What the page has seen of each table since it was opened. The server keeps only counts that rise.

/** @import {Counts, Status} from "./api.js" */
/** @typedef {{at: number, counts: Counts, lag: number | null, lagSeconds: number | null, rates: Counts | null}} Sample */

export const KEPT_MS = 5 * 60_000;

/** Samples further apart than this are not joined: the server was away, or the tab asleep. */
export const GAP_MS = 8000;

/** A rate is taken over about this long, since counts rise a commit at a time. */
const RATE_MS = 2500;

/** @type {Map<string, Sample[]>} */
let samples = new Map();
let startedAt = "";

/** @param {Sample[]} earlier @param {number} at @param {Counts} counts */
function ratesAt(earlier, at, counts) {
  const base = earlier.findLast((sample) => at - sample.at >= RATE_MS) ?? earlier[0];
  if (!base || at <= base.at || at - base.at > RATE_MS + GAP_MS) return null;
  const rates = { ...counts };
  for (const name of /** @type {(keyof Counts)[]} */ (Object.keys(counts))) {
    rates[name] = (Math.max(0, counts[name] - base.counts[name]) * 1000) / (at - base.at);
  }
  return rates;
}

/** @param {Status} status */
export function record(status) {
  const at = Date.parse(status.now);
  const known = status.started_at === startedAt ? samples : new Map();
  startedAt = status.started_at;
  samples = new Map();
  for (const { table, counts, lag, lag_seconds: lagSeconds } of status.tables) {
    /** @type {Sample[]} */
    const kept = known.get(table) ?? [];
    while (kept.length && (kept[0].at < at - KEPT_MS || kept[kept.length - 1].at > at)) kept.shift();
    kept.push({ at, counts, lag, lagSeconds, rates: ratesAt(kept, at, counts) });
    samples.set(table, kept);
  }
}

/** Oldest first, and never empty for a table of the last status. @param {string} table */
export function samplesOf(table) {
  return samples.get(table) ?? [];
}
