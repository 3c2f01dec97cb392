// Draws Gateways, listeners, routes and backends, a page of routes at a time. Choosing a node keeps what runs through it.

import { strandsOf, toneOf } from "./graph.js";
import { Listing, badge, code, el, fill, get, line, note, table } from "./parts.js";

const COLUMNS = ["Gateways", "Listeners", "Routes", "Backends"];
// Widths are percentages of the drawing's, and heights are pixels. The stylesheet leaves both to this file.
const [COLUMN_STEP, NODE_WIDTH, ROW_STEP, NODE_HEIGHT] = [26.5, 20.5, 62, 52];

const drawing = el("div", { className: "drawing" });
const details = el("aside", { hidden: true });
const listing = new Listing({ label: "Search names and hostnames", size: 40, text: (strand) => strand.text, draw });
const headings = el("div", { className: "headings" }, COLUMNS.map((name, column) => at(el("h2", {}, name), column)));
let strands = [];
let chosen = null;

export default {
  root: el("section", {}, listing.bar, details, headings, drawing),
  async load() {
    strands = strandsOf(await get("debug/graph"));
    choose(chosen);
  },
};

function choose(id, page) {
  const isIt = (node) => node.id === id;
  const through = strands.filter((strand) => strand.nodes.some(isIt));
  const node = through[0]?.nodes.find(isIt);
  chosen = node?.id ?? null;
  details.hidden = !node;
  fill(details, node && describe(node));
  listing.set(node ? through : strands, page);
}

function describe({ id, detail, conditions, problems }) {
  const condition = (own) => [
    [badge(toneOf(own), `${own.type}: ${own.status}`), own.parent && ` on ${own.parent}`],
    own.reason,
    own.message,
  ];
  const problem = ({ pointer, message, remedy }) => line(code(pointer), ` ${message}`, note(remedy));
  return [
    el("div", { className: "bar" }, el("h3", {}, id), note(detail), el("button", { onclick: () => choose(null, 0) }, "Show all")),
    conditions.length > 0 && table(["Condition", "Reason", "Message"], conditions.map(condition)),
    problems.map(problem),
  ];
}

function draw(page) {
  const nodes = [...new Set(page.flatMap((strand) => strand.nodes))];
  const edges = nodes.flatMap((node) => [...node.from.map((from) => [from, node]), ...node.to.map((to) => [node, to])]);
  const rows = arrange(page);
  const height = Math.max(1, ...rows.values().map((row) => row + 1)) * ROW_STEP;
  const canvas = svg("svg", { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none" });
  const focused = document.activeElement.dataset.id;
  drawing.style.height = `${height}px`;
  fill(canvas, edges.map((ends) => curve(ends, rows)));
  fill(drawing, nodes.length ? [canvas, nodes.map((node) => box(node, rows.get(node)))] : note("Nothing to show."));
  if (focused) drawing.querySelector(`[data-id="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

/** Each node takes the first free row of its column, but none above the row where its first strand begins. */
function arrange(page) {
  const rows = new Map();
  const free = COLUMNS.map(() => 0);
  for (const strand of page) {
    const start = strand.nodes.some((node) => node.column === 2) ? free[2] : 0;
    for (const node of strand.nodes) {
      if (rows.has(node)) continue;
      const row = Math.max(free[node.column], node.column === 3 ? start : 0);
      rows.set(node, row);
      free[node.column] = row + 1;
    }
  }
  return rows;
}

function box({ id, column, kind, name, detail, tone, reason }, row) {
  const properties = { className: `node ${tone}`, title: `${id}\n${detail}`, ariaPressed: id === chosen };
  const second = el("small", {}, kind, reason && [" · ", el("b", {}, reason)], detail && ` · ${detail}`);
  const button = el("button", properties, el("strong", {}, name), second);
  button.onclick = () => choose(id === chosen ? null : id, 0);
  button.dataset.id = id;
  Object.assign(button.style, { top: `${row * ROW_STEP}px`, height: `${NODE_HEIGHT}px` });
  return at(button, column);
}

function at(element, column) {
  Object.assign(element.style, { left: `${column * COLUMN_STEP}%`, width: `${NODE_WIDTH}%` });
  return element;
}

function curve([from, to], rows) {
  const [x1, x2] = [from.column * COLUMN_STEP + NODE_WIDTH, to.column * COLUMN_STEP];
  const [y1, y2] = [from, to].map((node) => rows.get(node) * ROW_STEP + NODE_HEIGHT / 2);
  const middle = (x1 + x2) / 2;
  return svg("path", { d: `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`, class: to.tone });
}

function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  return element;
}
