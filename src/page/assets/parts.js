// What every page is made of. Nothing here or elsewhere parses a string as HTML.

const VERDICTS = ["pass", "fragile", "broken", "inconclusive"];

function data(name) {
  return JSON.parse(document.getElementById(`data-${name}`).textContent);
}

async function unpack(name) {
  if (document.readyState === "loading") {
    await new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
  }
  const bytes = Uint8Array.from(atob(data(name)), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

// These could hide or reorder the text around them.
const UNSEEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

function visible(text) {
  return String(text).replace(UNSEEN, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

// el("td.number", {title}, "text", node, [more]). A child that is false or empty is left out.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) node.append(child);
    else if (child || child === 0) node.append(visible(child));
  }
  return node;
}

const count = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (part, whole = 1) => (whole ? `${((100 * part) / whole).toFixed(1)}%` : "–");
const badge = (word) => el("span", { className: `badge ${word}` }, word);
const panel = (title, ...content) => el("section.panel", el("h2", title), content);
const fold = (title, ...content) => el("details", el("summary", title), content);

// As an image, an SVG file runs no script and loads nothing.
function picture(svg, alt) {
  return el("img.plot", { alt, src: `data:image/svg+xml;charset=utf-8,${encodeURIComponent(svg)}` });
}

function table(headings, rows) {
  const cell = (value) => (typeof value === "number" ? el("td.number", count(value)) : el("td", [value]));
  const heading = (text, i) => el(typeof rows[0]?.[i] === "number" ? "th.number" : "th", text);
  return el(
    "div.scroll",
    el("table", el("thead", el("tr", headings.map(heading))), el("tbody", rows.map((row) => el("tr", row.map(cell))))),
  );
}

// Each is [kind, figure, label, note].
function tiles(items) {
  return el(
    "div.tiles",
    items.map(([kind, figure, label, note]) =>
      el(`div.tile.${kind}`, el("strong", figure), el("span", label), el("small", note)),
    ),
  );
}

function pageHeader(kind, title, facts) {
  document.title = visible(`kvet ${kind}: ${title}`);
  return el("header", el("p.brand", `kvet ${kind}`), el("h1", title), el("p.faint", facts.filter(Boolean).join(" · ")));
}
