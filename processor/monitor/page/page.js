// Asks for the status every second, and shows it. The chosen table is the URL's fragment.

import { Refusal, getStatus } from "./api.js";
import { showDetail } from "./detail.js";
import { byId, fill, html, problemLines } from "./dom.js";
import { brief, clock, since } from "./format.js";
import { showLookup } from "./lookup.js";
import { record } from "./samples.js";
import { byUrgency, showTables, watchTables } from "./tables.js";

/** @import {Status} from "./api.js" */

const POLL_MS = 1000;

/** @type {Status | null} */
let status = null;

/** Without a fragment, the table that was shown first stays. */
let shown = "";

/** @param {Status} status */
function showErrors({ errors }) {
  const items = errors.map((error) => html("li", "",
    html("time", { datetime: error.at, title: error.at }, `${error.at.slice(0, 10)} ${clock(error.at)} UTC`),
    html("span", { class: "state", "data-state": error.level }, error.level, error.count > 1 && ` ×${brief(error.count)}`),
    html("div", "", ...problemLines(error))));
  byId("errors-card").hidden = false;
  fill(byId("errors"), items.length ? html("ol", "errors", ...items) : html("p", "empty", "None since this process started."));
}

function show() {
  if (!status) return;
  const { tables } = status;
  const wanted = new URLSearchParams(location.hash.slice(1)).get("table") ?? shown;
  const table = tables.find(({ table }) => table === wanted) ?? byUrgency(tables).at(0);
  shown = table?.table ?? "";

  document.title = [table?.table, status.name, "Tideline"].filter(Boolean).join(" · ");
  fill(byId("pipeline"), status.name ?? "on files");
  fill(byId("process"), [status.member, `v${status.version}`, `up ${since(status.started_at, status.now)}`].filter(Boolean).join(" · "));
  byId("nothing").hidden = Boolean(table);
  byId("table").hidden = !table;
  showTables(tables, table);
  showErrors(status);
  if (!table) return;
  showDetail(table, status);
  showLookup(table, status.row_data);
}

/** @param {string} state @param {string} words @param {string} [loss] Why there is no fresh status. */
function showPulse(state, words, loss) {
  byId("pulse").dataset.state = state;
  fill(byId("pulse"), words);
  document.body.classList.toggle("stale", Boolean(loss));
  byId("lost").hidden = !loss;
  const age = status ? ` What you see is from ${clock(status.now)} UTC.` : "";
  fill(byId("lost"), loss && `${loss}${age} The page keeps trying.`);
}

async function poll() {
  try {
    status = await getStatus();
  } catch (error) {
    const refused = error instanceof Refusal;
    showPulse("stopped", "No connection", refused ? `No status: ${error.message}.` : "Tideline is not answering.");
    return;
  } finally {
    setTimeout(poll, POLL_MS);
  }
  record(status);
  showPulse(status.ready ? "running" : "waiting", status.ready ? "Live" : "Live, not ready");
  show();
}

watchTables((table) => {
  history.replaceState(null, "", `#${new URLSearchParams({ table })}`);
  show();
}, show);
addEventListener("hashchange", show);
poll();
