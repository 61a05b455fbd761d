// The form that asks for a key, and what it says of the answer. The token never leaves its field
// but in a request's header.

import { Refusal, getHistory } from "./api.js";
import { byId, callout, fill, html } from "./dom.js";
import { counted } from "./format.js";
import { matchView } from "./versions.js";

/** @import {History, Status, Table, Unread} from "./api.js" */
/** @typedef {Parameters<typeof getHistory>[0]} Query */

const RETRY_MS = 2000;

/** An answer that the store may yet change is asked for again so often, which outlasts a checkpoint. */
const RETRIES = 6;

const form = byId("lookup");
const fields = byId("key-fields");
const answer = byId("answer");
const token = /** @type {HTMLInputElement} */ (byId("token"));

let table = "";
let shape = "";
let request = new AbortController();

/** @param {Unread} unread */
function holder({ reason, owner }) {
  if (reason === "restoring") return "which this process is taking over";
  if (reason === "not_stored") return "which this process has yet to store";
  if (reason === "stopped") return "which this process has not opened, since the table is stopped";
  return owner ? `which member ${owner} has` : "which this process does not have";
}

/** @param {Unread[]} unread */
function whereabouts(unread) {
  return [...new Set(unread.map(holder))].map((words) => {
    const shards = unread.filter((each) => holder(each) === words).map(({ shard }) => shard);
    return `in shard ${shards.join(" or ")}, ${words}`;
  }).join("; or ");
}

/** Whether waiting may bring another answer. @param {History} history */
function isUnsettled({ unread, behind }) {
  return behind || unread.some(({ reason }) => reason === "restoring");
}

/** @param {History} history */
function absence(history) {
  if (history.unread.length) {
    const coming = history.unread.every(({ reason }) => reason === "not_stored" || reason === "restoring");
    return callout("warn", {
      message: `This process cannot tell. The key would be ${whereabouts(history.unread)}.`,
      hint: coming ? "That usually takes a few seconds."
        : "Look on the page of the member that runs the shard, or use `tideline history` with `-b` and `--name`.",
    });
  }
  if (!history.behind) return callout("", { message: "No such key." });
  return callout("", { message: "No such key in the store.", hint: "The last few seconds of commits have yet to reach it." });
}

/** @param {History} history @param {Query} query */
function showHistory(history, query) {
  const { matches } = history;
  const turn = (/** @type {number | undefined} */ before) => ask({ ...query, before }, 0, true);
  answer.replaceChildren(...(matches.length ? matches.map((match) => matchView(history, match, turn)) : [absence(history)]));
  if (history.match_count > matches.length) {
    answer.append(html("p", "hint", `These are ${matches.length} of the ${history.match_count} keys that it can mean. Put text in double quotes.`));
  }
  const versions = matches.reduce((sum, match) => sum + match.version_count, 0);
  fill(byId("lookup-status"), matches.length ? `Found ${counted(versions, "version")}.` : answer.textContent);
}

/** @param {unknown} error */
function showFailure(error) {
  const denied = error instanceof Refusal && error.status === 401;
  const problem = denied ? { message: "That is not this run's token.", hint: "It is the value of --http-token or TIDELINE_HTTP_TOKEN." }
    : error instanceof Refusal ? error.problem
    : { message: "Tideline did not answer." };
  answer.replaceChildren(callout("bad", problem));
  fill(byId("lookup-status"), problem.message);
  if (denied) token.select();
}

/** @param {Query} query @param {number} retries @param {boolean} [takesFocus] The button that asked will be gone. */
async function ask(query, retries, takesFocus) {
  request.abort();
  request = new AbortController();
  const { signal } = request;
  answer.setAttribute("aria-busy", String(retries === RETRIES || Boolean(takesFocus)));
  const outcome = await getHistory(query, token.value, signal).then((history) => ({ history }), (error) => ({ error }));
  if (signal.aborted) return;
  answer.removeAttribute("aria-busy");
  if ("error" in outcome) {
    showFailure(outcome.error);
    return;
  }
  showHistory(outcome.history, query);
  if (takesFocus) /** @type {HTMLElement | null} */ (answer.querySelector(".track"))?.focus();
  if (retries && !outcome.history.matches.length && isUnsettled(outcome.history)) {
    setTimeout(() => signal.aborted || ask(query, retries - 1), RETRY_MS);
  }
}

/** @param {Table} shown @param {Status["row_data"]} access */
function invitation({ keys, scd_type }, access) {
  if (access === "off") return "Row data is off, since other machines can connect. To turn it on, start the run with --http-token.";
  if (!keys?.length) return "The table's keys are not known until its first record.";
  const needs = access === "token" ? " and the run's token" : "";
  return `Type a key${needs} to see ${scd_type === 2 ? "its versions, and the changes behind them" : "its row"}.`;
}

/** Starts afresh if the table, its keys or the access are new. @param {Table} shown @param {Status["row_data"]} access */
export function showLookup(shown, access) {
  const now = JSON.stringify([shown.table, shown.keys, access]);
  if (now === shape) return;
  shape = now;
  table = shown.table;
  request.abort();
  form.hidden = access === "off" || !shown.keys?.length;
  token.required = access === "token";
  byId("token-field").hidden = !token.required;
  fill(byId("lookup-title"), shown.scd_type === 2 ? "History of a key" : "Row of a key");
  fields.replaceChildren(...(shown.keys ?? []).map((name) => html("label", "field",
    html("span", "", name), html("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false" }))));
  answer.removeAttribute("aria-busy");
  answer.replaceChildren(html("p", "empty", invitation(shown, access)));
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  ask({ table, key: [...fields.querySelectorAll("input")].map((input) => input.value) }, RETRIES);
});
