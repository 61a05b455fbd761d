// One key that was found: its timeline and its versions, newest first, or in type 1 its row.

import { grid, html } from "./dom.js";
import { clock, counted, whole } from "./format.js";
import { timeline } from "./timeline.js";

/** @import {Change, History, Match, Value, Version} from "./api.js" */

/** A version's line names so many of the columns that changed. Opened, it shows them all. */
const CHANGED_SHOWN_MAX = 4;

/** @param {Value} value @param {string} [tag] */
function valueView({ type, text, cut }, tag = "span") {
  return html(tag, `value ${type}`, text, cut && html("span", "tag", "cut"));
}

/** @param {Value} stamp */
function stampView(stamp) {
  return valueView({ ...stamp, type: "stamp" });
}

/** @param {string[]} columns @param {Value[]} values */
function rowView(columns, values) {
  return html("dl", "row", ...values.map((value, i) => html("div", value.was ? "changed" : "",
    html("dt", "", columns[i]),
    html("dd", "", valueView(value), value.was && html("span", "muted", " was ", valueView(value.was))))));
}

/** @param {Change} change */
function origin({ source, partition, offset }) {
  return `${source ?? "unknown"}${partition === null ? `, line ${offset}` : ` / ${partition}, offset ${offset}`}`;
}

/** @param {Version} version */
function changesView({ changes, change_count }) {
  const rows = changes.map((change) => [
    html("span", "", change.op, change.late && html("span", "tag late", "late")),
    stampView(change.stamp),
    origin(change),
    change.applied_at && `${change.applied_at.slice(0, 10)} ${clock(change.applied_at)} UTC`,
  ]);
  return html("div", "changes",
    html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": "Changes" }, grid(["Change", "Stamp", "Read from", "Applied"], rows)),
    change_count > changes.length &&
      html("p", "hint", `Of ${whole(change_count)} changes, these are the first ${changes.length - 1} and the last.`));
}

/** @param {string[]} columns @param {Version} version */
function difference(columns, { number, values }) {
  if (!values) return [html("span", "muted", "Only deletes have come for this key.")];
  const changed = values.flatMap((value, i) => (value.was ? [{ name: columns[i], was: value.was, value }] : []));
  if (changed.length === 0) return [html("span", "muted", number === 1 ? "first version" : "the same values")];
  const more = changed.length - CHANGED_SHOWN_MAX;
  return [
    ...changed.slice(0, CHANGED_SHOWN_MAX).map(({ name, was, value }) => html("span", "edit",
      html("span", "column", name), valueView(was, "del"), html("span", "muted", "→"), valueView(value, "ins"))),
    more > 0 && html("span", "muted", `and ${more} more`),
  ];
}

/** @param {string[]} columns @param {Version} version */
function versionView(columns, version) {
  const { number, start, end, values } = version;
  const details = /** @type {HTMLDetailsElement} */ (html("details", "version", html("summary", "",
    html("b", "ordinal", values && `v${number}`),
    html("span", "from", start && stampView(start)),
    html("span", "edits", ...difference(columns, version)),
    html("span", "tags",
      version.late && html("span", "tag late", "late"),
      values && version.deleted && html("span", "tag", "then deleted"),
      values && !end && html("span", "tag current", "current")))));
  details.addEventListener("toggle", () => details.append(html("div", "opened",
    start && html("p", "hint", "From ", stampView(start), ...(end ? [" until ", stampView(end)] : [" until now"])),
    values && rowView(columns, values),
    changesView(version))), { once: true });
  return details;
}

/** @param {Match} match @param {(before: number | undefined) => void} turn */
function pager({ versions, version_count }, turn) {
  const first = versions[0].number;
  const last = versions[versions.length - 1].number;
  if (first === 1 && last >= version_count) return null;
  const button = (/** @type {string} */ words, /** @type {number | undefined} */ before) => {
    const element = html("button", "quiet", words);
    element.addEventListener("click", () => turn(before));
    return element;
  };
  return html("p", "pager", `Showing versions ${whole(first)} to ${whole(last)} of ${whole(version_count)}.`,
    first > 1 && button("Earlier", first), last < version_count && button("Latest", undefined));
}

/** @param {Match} match @param {(before: number | undefined) => void} turn */
function versionsView(match, turn) {
  const lines = new Map(match.versions.map((version) => [version, versionView(match.columns, version)]));
  const choose = (/** @type {Version} */ chosen) => {
    for (const [version, line] of lines) line.open = version === chosen;
    lines.get(chosen)?.querySelector("summary")?.focus();
  };
  return [pager(match, turn), timeline(match.versions, choose), html("div", "versions", ...[...lines.values()].reverse())];
}

/** @param {Match} match */
function currentRowView({ columns, versions: [version] }) {
  return [
    version.values ? rowView(columns, version.values) : html("p", "empty", "This key is deleted."),
    changesView(version),
    html("p", "hint", "A type 1 table keeps only the changes that can still matter."),
  ];
}

/** @param {History} history @param {Match} match @param {(before: number | undefined) => void} turn */
export function matchView({ keys, scd_type, behind }, match, turn) {
  const facts = [
    scd_type === 2 && `${counted(match.version_count, "version")} from ${counted(match.change_count, "change")}`,
    `shard ${match.shard}`,
    behind && match.stored_at && `as of ${clock(match.stored_at)} UTC, with newer commits still to be stored`,
  ];
  return html("article", "match",
    html("div", "heading",
      html("h3", "", ...match.key.map((value, i) => html("span", "", html("span", "muted", keys[i]), " ", valueView(value)))),
      html("p", "muted", facts.filter(Boolean).join(" · "))),
    ...(scd_type === 2 ? versionsView(match, turn) : currentRowView(match)));
}
