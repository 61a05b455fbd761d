// Line charts of a table's samples.

import { fill, html, svg } from "./dom.js";
import { brief, clock } from "./format.js";
import { GAP_MS, KEPT_MS } from "./samples.js";

/** @import {Sample} from "./samples.js" */
/** @typedef {(sample: Sample) => number | null | undefined} Reading */
/** @typedef {{name: string, colour: string, read: Reading}} Series */

const HEIGHT = 132;
const MARGIN = { top: 8, right: 6, bottom: 22, left: 38 };
const THREE_TIMES_WIDTH = 200;
const SPANS_MS = [60_000, 120_000, KEPT_MS];
const SPARK = { width: 56, height: 22, spanMs: 60_000 };

/** The least of 1, 2, 4, 6, 8 or 10 times a power of ten that holds the value. @param {number} value */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/**
 * A line, and the area under it. Both break where a sample or its reading is missing.
 * @param {Sample[]} samples @param {Reading} read @param {(at: number) => number} x @param {(value: number) => number} y
 */
function trace(samples, read, x, y) {
  /** @type {string[][]} */
  const runs = [];
  let last = -Infinity;
  for (const sample of samples) {
    const value = read(sample);
    if (value != null && sample.at - last > GAP_MS) runs.push([]);
    if (value != null) runs[runs.length - 1].push(`${x(sample.at).toFixed(1)},${y(value).toFixed(1)}`);
    last = value == null ? -Infinity : sample.at;
  }
  const lines = runs.map((points) => `M${points[0]}L${points.join(" ")}`);
  const areas = lines.map((line, i) => `${line}V${y(0)}H${runs[i][0].split(",")[0]}Z`);
  return [svg("path", { class: "area", d: areas.join("") }), svg("path", { class: "line", d: lines.join("") })];
}

/** @param {Sample[]} samples @param {Reading} read */
export function sparkline(samples, read) {
  const { width, height, spanMs } = SPARK;
  const start = samples[samples.length - 1].at - spanMs;
  const shown = samples.filter((sample) => sample.at >= start);
  const top = Math.max(1, ...shown.map((sample) => read(sample) ?? 0));
  return svg("svg", { class: "spark teal", width, height, "aria-hidden": "true" },
    svg("line", { class: "axis", x1: 0, x2: width, y1: height - 2, y2: height - 2 }),
    ...trace(shown, read, (at) => ((at - start) / spanMs) * width, (value) => 2 + (1 - value / top) * (height - 4)));
}

export class Chart {
  /** @type {Sample[]} */
  #samples = [];
  /** @type {number | null} Where the pointer is, in pixels from the left. */
  #pointer = null;
  #plot = svg("svg", { height: HEIGHT, role: "img" });
  #legend = html("p", "legend");

  /** @param {string} title @param {string} unit @param {Series[]} series */
  constructor(title, unit, series) {
    this.label = `${title}, in ${unit}`;
    this.series = series;
    this.element = html("figure", "chart",
      html("figcaption", "", html("b", "", title), " ", html("span", "muted", unit)), this.#plot, this.#legend);
    this.#plot.addEventListener("pointermove", (event) => this.#point(event.clientX - this.#plot.getBoundingClientRect().left));
    this.#plot.addEventListener("pointerleave", () => this.#point(null));
    new ResizeObserver(() => requestAnimationFrame(() => this.draw(this.#samples))).observe(this.element);
  }

  /** @param {number | null} pointer */
  #point(pointer) {
    this.#pointer = pointer;
    this.draw(this.#samples);
  }

  /** @param {Sample[]} samples */
  draw(samples) {
    this.#samples = samples;
    if (samples.length === 0) return;
    const { left, top, bottom } = MARGIN;
    const right = this.element.clientWidth - MARGIN.right;
    const latest = samples[samples.length - 1];
    const span = SPANS_MS.find((span) => span >= latest.at - samples[0].at) ?? KEPT_MS;
    const highest = ceiling(Math.max(...this.series.flatMap(({ read }) => samples.map((sample) => read(sample) ?? 0))));
    const x = (/** @type {number} */ at) => right - ((latest.at - at) / span) * (right - left);
    const y = (/** @type {number} */ value) => top + (1 - value / highest) * (HEIGHT - top - bottom);

    const pointer = this.#pointer;
    const chosen = pointer === null ? latest : (samples.find((sample) => x(sample.at) >= pointer) ?? latest);
    const levels = [0, highest / 2, highest].flatMap((value) => [
      svg("line", { class: value ? "rule" : "axis", x1: left, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 7, y: y(value) + 4, "text-anchor": "end" }, brief(value)),
    ]);
    const times = ["start", "middle", "end"].map((anchor, i) => {
      const age = span * (1 - i / 2);
      const label = age === 0 ? "now" : age > 60_000 ? `${age / 60_000} min ago` : `${age / 1000} s ago`;
      return (i !== 1 || right - left >= THREE_TIMES_WIDTH) && svg("text", { x: x(latest.at - age), y: HEIGHT - 5, "text-anchor": anchor }, label);
    });
    const lines = this.series.map(({ colour, read }) => {
      const value = read(chosen);
      return svg("g", { class: colour }, ...trace(samples, read, x, y),
        value != null && svg("circle", { cx: x(chosen.at), cy: y(value), r: 2.5 }));
    });
    const cursor = pointer !== null && svg("line", { class: "axis", x1: x(chosen.at), x2: x(chosen.at), y1: top, y2: y(0) });

    this.#plot.setAttribute("aria-label", `${this.label}, over the last ${span / 1000} seconds`);
    fill(this.#plot, svg("g", {}, ...levels, ...times, cursor), ...lines.reverse());
    fill(this.#legend,
      ...this.series.map(({ name, colour, read }) => html("span", `keyed ${colour}`, name, " ", html("b", "", brief(read(chosen))))),
      pointer !== null && html("span", "", `at ${clock(chosen.at)} UTC`));
  }
}
