// The chosen table: its state, figures and charts, its shards, and its dead letters.

import { Chart } from "./chart.js";
import { byId, callout, fill, grid, html, prose, stateBadge } from "./dom.js";
import { UNKNOWN, bytes, counted, duration, since, whole } from "./format.js";
import { samplesOf } from "./samples.js";

/** @import {Counts, Shard, Status, Table} from "./api.js" */
/** @import {Series} from "./chart.js" */

const OWNER_COLOURS = ["teal", "violet", "blue", "rose", "amber"];

/** @param {keyof Counts} name @param {string} colour @returns {Series} */
function rate(name, colour) {
  return { name, colour, read: (sample) => sample.rates?.[name] };
}

const charts = [
  new Chart("Read", "events / s", [rate("events", "teal"), rate("late", "amber"), rate("bad", "rose")]),
  new Chart("Feed", "records / s", [rate("inserts", "blue"), rate("updates", "violet"), rate("deletes", "rose")]),
  new Chart("Lag", "records", [{ name: "unread", colour: "teal", read: (sample) => sample.lag }]),
  new Chart("Lag", "seconds", [{ name: "behind", colour: "teal", read: (sample) => sample.lagSeconds }]),
];
byId("charts").append(...charts.map((chart) => chart.element));

/** @param {Table} table */
function notice(table) {
  if (table.error) return callout(table.state === "stopped" ? "bad" : "warn", table.error);
  if (table.state === "elsewhere") {
    return callout("", { message: "Other members have all of this table's shards.", hint: "Its rates and rows are on their pages." });
  }
  if (table.state === "restoring") {
    const remaining = table.shards.reduce((sum, shard) => sum + (shard.restore_remaining ?? 0), 0);
    return callout("", { message: `Restoring from the changelog, with ${counted(remaining, "record")} to go.` });
  }
  if (table.state === "waiting") return callout("warn", { message: "Waiting for the group to deal out its shards, or for their last owner." });
  if (table.counts.events || table.lag) return null;
  return callout("", { message: "Nothing has been read since this process started.", hint: "The charts move when the source has new records." });
}

/** @param {Table} table @param {Status} status */
function figures({ counts, ...table }, status) {
  const started = "By this process, since it started.";
  return [
    ["Events", whole(counts.events), `Read. ${started}`],
    ["Feed records", whole(counts.inserts + counts.updates + counts.deletes), `Written. ${started}`],
    ["Late", whole(counts.late), "Changes that came after one that they precede."],
    ["Repeated", whole(counts.repeated), "Changes that were already there."],
    ["Tied", whole(counts.tied), "Changes that only arrival could order."],
    ["Lag", duration(table.lag_seconds), "How far this process's shards are behind their source."],
    ["State size", bytes(table.state_bytes), "Its size on this process's disk."],
    ["Last commit", table.committed_at ? `${since(table.committed_at, status.now)} ago`.replace(/^0 s ago/, "just now") : UNKNOWN, table.committed_at ?? ""],
  ].map(([name, value, title]) => html("div", { title }, html("dt", "", name), html("dd", "", value)));
}

/** @param {Shard[]} shards @param {Status} status */
function showShards(shards, status) {
  const owners = [...new Set(status.tables.flatMap((table) => table.shards.map((shard) => shard.owner)))].filter(Boolean).sort();
  const ownerOf = (/** @type {Shard} */ { owner, local }) => {
    if (!owner && !local) return html("span", "muted", "not known");
    const colour = OWNER_COLOURS[Math.max(0, owners.indexOf(owner)) % OWNER_COLOURS.length];
    return html("span", `keyed ${colour}`, owner ?? "this process", local && owner && html("span", "tag", "here"));
  };
  const rows = shards.map((shard) => [
    String(shard.shard),
    ownerOf(shard),
    html("span", "", stateBadge(shard.state), shard.restore_remaining ? ` ${whole(shard.restore_remaining)} to go` : null),
    html("span", "", shard.source, shard.partition !== null && html("span", "muted", ` / ${shard.partition}`)),
    whole(shard.offset),
    whole(shard.lag),
  ]);
  const here = shards.filter((shard) => shard.local).length;
  fill(byId("shards-summary"), shards.length > 0 && `${whole(here)} of ${whole(shards.length)} in this process`);
  fill(byId("shards"), shards.length
    ? grid(["Shard", "Owner", "State", "Source", "#Offset", "#Lag"], rows)
    : html("p", "empty", "None yet."));
}

/** @param {Table} table */
function showLetters(table) {
  const causes = Object.entries(table.dead_letters).sort(([, a], [, b]) => b - a);
  const bars = causes.map(([code, count]) => html("li", "",
    html("code", "", code), html("b", "", whole(count)),
    html("progress", { value: count, max: causes[0][1], "aria-hidden": "true" })));
  fill(byId("letters"), ...(causes.length
    ? [html("ul", "causes", ...bars), html("p", "hint", ...prose("See `tideline dead-letters list`."))]
    : [html("p", "empty", "None since this process started.")]));
}

/** @param {Table} table @param {Status} status */
export function showDetail(table, status) {
  fill(byId("table-heading"),
    html("h2", { id: "table-name", class: "title" }, table.table),
    stateBadge(table.state),
    html("p", "muted", `SCD type ${table.scd_type}`, table.keys?.length ? ` · key ${table.keys.join(", ")}` : null));
  fill(byId("table-notice"), notice(table));
  fill(byId("figures"), ...figures(table, status));
  for (const chart of charts) chart.draw(samplesOf(table.table));
  showShards(table.shards, status);
  showLetters(table);
}
