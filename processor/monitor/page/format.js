// Measures as text. Row values never come here: they are shown exactly as the server spelled them.

export const UNKNOWN = "–";

const grouped = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const day = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", year: "numeric", timeZone: "UTC" });

/** @typedef {number | null | undefined} Measure */

/** @param {Measure} value */
export function whole(value) {
  return value == null ? UNKNOWN : grouped.format(value);
}

/** @param {Measure} value */
export function brief(value) {
  return value == null ? UNKNOWN : compact.format(Number(value.toFixed(value < 1 ? 2 : value < 10 ? 1 : 0)));
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {Measure} value @param {[number, string][]} units Each size and name, smallest first. */
function inUnits(value, units) {
  if (value == null) return UNKNOWN;
  const [size, name] = units.findLast(([size]) => value >= size) ?? units[0];
  return `${Number((value / size).toFixed(value < 10 * size ? 1 : 0))} ${name}`;
}

/** @param {Measure} seconds */
export function duration(seconds) {
  if (seconds && seconds < 0.001) return "< 1 ms";
  if (seconds === 0) return "0 s";
  return inUnits(seconds, [[0.001, "ms"], [1, "s"], [60, "min"], [3600, "h"], [86400, "d"], [31557600, "y"]]);
}

/** @param {Measure} count */
export function bytes(count) {
  return inUnits(count, [[1, "B"], [2 ** 10, "KiB"], [2 ** 20, "MiB"], [2 ** 30, "GiB"], [2 ** 40, "TiB"]]);
}

/** @param {string} instant @param {string} now The server's, whose clock made the instant too. */
export function since(instant, now) {
  return duration(Math.max(0, Math.round((Date.parse(now) - Date.parse(instant)) / 1000)));
}

/** @param {string | number} instant */
export function clock(instant) {
  return new Date(instant).toISOString().slice(11, 19);
}

/** @param {string} instant */
export function date(instant) {
  return day.format(new Date(instant));
}
