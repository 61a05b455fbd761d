// Builds elements. A string always becomes a text node, so nothing from the data is read as markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number>} Attributes */

/** @template {Element} T @param {T} node @param {Attributes} attributes @param {Child[]} children */
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...present(children));
  return node;
}

/** @param {Child[]} children */
function present(children) {
  return /** @type {(Node | string)[]} */ (children.filter(Boolean));
}

/** @param {string} tag @param {string | Attributes} classOrAttributes @param {...Child} children */
export function html(tag, classOrAttributes, ...children) {
  const node = document.createElement(tag);
  if (typeof classOrAttributes !== "string") return build(node, classOrAttributes, children);
  return build(node, classOrAttributes ? { class: classOrAttributes } : {}, children);
}

/** @param {string} tag @param {Attributes} attributes @param {...Child} children */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Gives `parent` these children, and leaves alone those that are the same already, so that a
 * refresh does not take away a selection.
 * @param {Element} parent @param {...Child} children
 */
export function fill(parent, ...children) {
  const nodes = present(children).map((child) => (typeof child === "string" ? new Text(child) : child));
  const old = [...parent.childNodes];
  if (old.length !== nodes.length) {
    parent.replaceChildren(...nodes);
    return;
  }
  nodes.forEach((node, i) => {
    if (node.isEqualNode(old[i])) return;
    if (node instanceof Element && node.cloneNode().isEqualNode(old[i].cloneNode())) {
      fill(/** @type {Element} */ (old[i]), ...node.childNodes);
    } else {
      old[i].replaceWith(node);
    }
  });
}

/** @param {string} state */
export function stateBadge(state) {
  return html("span", { class: "state", "data-state": state }, state);
}

/** @param {string} text It has its commands between backticks. */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? html("code", "", part) : part));
}

/** @param {{code?: string | null, message: string, hint?: string | null}} problem */
export function problemLines({ code, message, hint }) {
  return [
    html("p", "message", ...prose(message), " ", code && html("code", "tag", code)),
    hint && html("p", "hint", ...prose(hint)),
  ];
}

/** @param {"bad" | "warn" | ""} tone @param {Parameters<typeof problemLines>[0]} problem */
export function callout(tone, problem) {
  return html("div", `callout ${tone}`, ...problemLines(problem));
}

/** @param {string[]} headings One that starts with "#" is of a column of numbers. @param {Child[][]} rows */
export function grid(headings, rows) {
  const align = headings.map((heading) => (heading.startsWith("#") ? "right" : ""));
  return html("table", "",
    html("thead", "", html("tr", "", ...headings.map((text, i) => html("th", align[i], text.replace(/^#/, ""))))),
    html("tbody", "", ...rows.map((row) => html("tr", "", ...row.map((cell, i) => html("td", align[i], cell))))));
}
