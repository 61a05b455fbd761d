// The two requests that the page makes, and the shapes of their answers (docs/monitoring.md).

/**
 * @typedef {{code: string | null, message: string, hint: string | null}} Problem
 * @typedef {Record<"events" | "inserts" | "updates" | "deletes" | "late" | "repeated" | "tied" | "bad", number>} Counts
 * @typedef {{shard: number, source: string, partition: number | null, offset: number | null, lag: number | null,
 *   state: string, owner: string | null, local: boolean, restore_remaining: number | null}} Shard
 * @typedef {{table: string, scd_type: number, keys: string[] | null, state: string, lag: number | null,
 *   lag_seconds: number | null, committed_at: string | null, state_bytes: number | null, counts: Counts,
 *   dead_letters: Record<string, number>, error: Problem | null, shards: Shard[]}} Table
 * @typedef {{name: string | null, version: string, member: string | null, started_at: string, now: string,
 *   ready: boolean, row_data: "open" | "token" | "off", tables: Table[],
 *   errors: (Problem & {at: string, count: number, level: string, table: string | null})[]}} Status
 *
 * @typedef {{type: string, text: string, cut?: true, instant?: string, was?: Value}} Value
 * @typedef {{op: string, late: boolean, place: "before" | "start" | "within" | "end" | "after", stamp: Value,
 *   applied_at: string | null, source: string | null, partition: number | null, offset: string}} Change
 * @typedef {{number: number, start: Value | null, end: Value | null, deleted: boolean, late: boolean,
 *   values: Value[] | null, change_count: number, changes: Change[]}} Version
 * @typedef {{key: Value[], shard: number, version_count: number, change_count: number, stored_at: string | null,
 *   columns: string[], versions: Version[]}} Match
 * @typedef {{shard: number, reason: "elsewhere" | "restoring" | "stopped" | "not_stored", owner: string | null}} Unread
 * @typedef {{table: string, scd_type: number, keys: string[], matches: Match[], unread: Unread[],
 *   match_count: number, behind: boolean}} History
 */

const STATUS_PATIENCE_MS = 5000;

/** An answer that is an error. Any other exception means that there was no answer. */
export class Refusal extends Error {
  /** @param {number} status @param {Problem} problem */
  constructor(status, problem) {
    super(problem.message);
    this.status = status;
    this.problem = problem;
  }
}

/** @param {string} url Relative, so that the page also works under a proxy's prefix. @param {RequestInit} options */
async function get(url, options) {
  const response = await fetch(url, options);
  if (response.ok) return response.json();
  const body = await response.json().catch(() => null);
  const message = `the server answered with status ${response.status}`;
  throw new Refusal(response.status, body?.error?.message ? body.error : { code: null, message, hint: null });
}

/** @returns {Promise<Status>} */
export function getStatus() {
  return get("api/status", { signal: AbortSignal.timeout(STATUS_PATIENCE_MS) });
}

/**
 * @param {{table: string, key: string[], before?: number}} query @param {string} token @param {AbortSignal} signal
 * @returns {Promise<History>}
 */
export function getHistory({ table, key, before }, token, signal) {
  const fields = [["table", table], ...key.map((value) => ["key", value])];
  if (before) fields.push(["before", String(before)]);
  const query = fields.map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join("&");
  return get(`api/history?${query}`, { signal, headers: token ? { Authorization: `Bearer ${token}` } : {} });
}
