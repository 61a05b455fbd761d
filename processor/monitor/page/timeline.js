// A key's versions as bars from left to right, with a mark for each change.
//
// A history has both seconds and years in it, so a bar's width only grows with its length, and is
// not in proportion. Numbers are made from stamps for widths and lengths, and never shown as stamps.

import { html } from "./dom.js";
import { clock, date, duration } from "./format.js";

/** @import {Change, Value, Version} from "./api.js" */
/** @typedef {{version: Version, gap: boolean, from: Value | null, to: Value | null, changes: Change[]}} Stretch */

/** How many times wider than the narrowest a bar may be. */
const WIDEST = 2.2;

/** NaN for a stamp that is neither an instant nor a number. @param {Value | null} stamp */
function position(stamp) {
  return stamp?.instant ? Date.parse(stamp.instant) / 1000 : Number(stamp?.text || NaN);
}

/** @param {Stretch} stretch */
function lengthOf({ from, to }) {
  const length = position(to) - position(from);
  return Number.isFinite(length) ? length : 0;
}

/** Each version, and each time without a row. @param {Version[]} versions @returns {Stretch[]} */
function stretchesOf(versions) {
  return versions.flatMap((version, i) => {
    const { start, end, changes } = version;
    if (!version.values) return [{ version, gap: true, from: changes[0]?.stamp ?? null, to: null, changes }];
    const at = (/** @type {string[]} */ ...places) => changes.filter(({ place }) => places.includes(place));
    const before = at("before");
    return [
      ...(before.length ? [{ version, gap: true, from: before[0].stamp, to: start, changes: before }] : []),
      { version, gap: false, from: start, to: end, changes: at("start", "within") },
      ...(version.deleted ? [{ version, gap: true, from: end, to: versions[i + 1]?.start ?? null, changes: at("end", "after") }] : []),
    ];
  });
}

/** @param {Value | null} stamp */
function tick(stamp) {
  const lines = stamp?.instant ? [date(stamp.instant), clock(stamp.instant)] : ["", stamp?.text ?? ""];
  return html("span", { class: "tick", title: stamp?.text ?? "" }, ...lines.map((line) => html("span", "", line)));
}

/** @param {Change} change */
function mark({ op, late, stamp }) {
  const title = `${late ? "late " : ""}${op} at ${stamp.text}`;
  return html("span", { class: `mark ${op}${late ? " late" : ""}`, title });
}

/** @param {Stretch} stretch */
function bar(stretch) {
  const { version, gap, from, to, changes } = stretch;
  const length = from?.instant && to && duration(lengthOf(stretch) || Number.MIN_VALUE);
  const name = !gap ? `v${version.number}` : changes[0]?.op === "truncate" ? "truncated" : "deleted";
  return html("span", "bar", html("b", "", name), html("span", "", !gap && !to ? "current" : length));
}

/** @param {Version[]} versions @param {(version: Version) => void} choose */
export function timeline(versions, choose) {
  const stretches = stretchesOf(versions);
  const longest = Math.max(...stretches.map(lengthOf));
  const track = html("div", { class: "track", tabindex: 0, role: "group", "aria-label": "Timeline. The list after it has the same facts." });
  for (const stretch of stretches) {
    const { version, gap, to, changes } = stretch;
    const unlisted = !gap && version.change_count > version.changes.length;
    const late = changes.some((change) => change.late) || (unlisted && version.late && !version.changes.some((change) => change.late));
    const element = html("div", `stretch${gap ? " gap" : ""}${to ? "" : " open"}${late ? " late" : ""}`,
      tick(stretch.from), bar(stretch),
      html("span", "marks", ...changes.map(mark), unlisted && "…", late && html("b", "", "late")));
    element.style.flexGrow = String(1 + (WIDEST - 1) * (longest ? Math.sqrt(lengthOf(stretch) / longest) : 0));
    element.addEventListener("click", () => choose(version));
    track.append(element);
  }
  requestAnimationFrame(() => track.scrollTo(track.scrollWidth, 0));

  const explain = (/** @type {string} */ kind, /** @type {string} */ words) => html("span", "", html("span", `mark ${kind}`), words);
  const scale = stretches[0].from?.instant ? "Times are UTC. Not to scale." : "Not to scale.";
  return html("div", "timeline", track, html("p", "legend",
    explain("upsert", "change"), explain("delete", "delete"), explain("late", "late: came after a change that it precedes"),
    html("span", "aside", scale)));
}
