// The list of tables. Its rows are radio buttons, so it is one stop for Tab, and arrows move in it.

import { sparkline } from "./chart.js";
import { byId, fill, html } from "./dom.js";
import { brief, whole } from "./format.js";
import { samplesOf } from "./samples.js";

/** @import {Table} from "./api.js" */

/** Fewer tables need no filter. */
const FILTERED_FROM = 9;

const STATES = ["stopped", "waiting", "restoring", "incomplete", "running", "elsewhere"];

const list = byId("table-list");
const filter = /** @type {HTMLInputElement} */ (byId("filter"));

/** @type {Map<string, {row: HTMLElement, radio: HTMLInputElement, body: HTMLElement}>} */
let rows = new Map();

/** The table that the list was last scrolled to. */
let revealed = "";

/** @param {string} name */
function makeRow(name) {
  const radio = /** @type {HTMLInputElement} */ (html("input", { type: "radio", name: "table", class: "unseen", value: name }));
  const body = html("span", "choice");
  return { radio, body, row: html("label", "", radio, body) };
}

/** @param {Table} table */
function describe(table) {
  const samples = samplesOf(table.table);
  const rate = samples[samples.length - 1].rates?.events;
  const facts = table.state === "running" ? `${brief(rate)}/s · lag ${brief(table.lag)}` : table.state;
  return [
    html("span", { class: "dot", "data-state": table.state, title: table.state }),
    html("span", "name", ...table.table.split(/(?<=[_.])/).flatMap((part) => [part, html("wbr", "")])),
    html("span", { class: "facts", "data-state": table.state }, facts),
    sparkline(samples, (sample) => sample.rates?.events),
  ];
}

/** Stopped tables come first. @param {Table[]} tables */
export function byUrgency(tables) {
  return [...tables].sort((a, b) => Number(b.state === "stopped") - Number(a.state === "stopped"));
}

/** @param {Table[]} tables @param {Table | undefined} chosen */
export function showTables(tables, chosen) {
  byId("tables").hidden = tables.length < 2;
  filter.hidden = tables.length < FILTERED_FROM;
  const tally = STATES.map((state) => ({ state, count: tables.filter((table) => table.state === state).length }));
  fill(byId("tables-summary"), tally.filter(({ count }) => count).map(({ state, count }) => `${whole(count)}\u00a0${state}`).join(" · "));

  const wanted = filter.hidden ? "" : filter.value.trim().toLowerCase();
  const shown = byUrgency(tables).filter(({ table, state }) => table.toLowerCase().includes(wanted) || state === wanted);
  rows = new Map(shown.map((table) => {
    const parts = rows.get(table.table) ?? makeRow(table.table);
    parts.radio.checked = table === chosen;
    fill(parts.body, ...describe(table));
    return [table.table, parts];
  }));
  const ordered = [...rows.values()].map(({ row }) => row);
  if (ordered.length !== list.children.length || ordered.some((row, i) => row !== list.children[i])) {
    const focused = /** @type {HTMLElement | null} */ (list.querySelector(":focus"));
    list.replaceChildren(...ordered);
    focused?.focus();
  }
  const row = chosen && rows.get(chosen.table)?.row;
  if (row && chosen.table !== revealed) {
    revealed = chosen.table;
    list.scrollTop = Math.min(row.offsetTop, Math.max(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight));
  }
  byId("filtered-out").hidden = shown.length > 0;
}

/** @param {(table: string) => void} choose @param {() => void} refresh */
export function watchTables(choose, refresh) {
  list.addEventListener("change", (event) => choose(/** @type {HTMLInputElement} */ (event.target).value));
  filter.addEventListener("input", refresh);
}
