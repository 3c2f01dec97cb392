// Draws strands as four columns of boxes, with a curve for each edge. In a narrow window the stylesheet makes a list of them.

import { el, fill } from "./dom.js";
import { nodesOf } from "./graph.js";
import { badge, empty, number } from "./parts.js";

const COLUMNS = ["Gateways", "Listeners", "Routes", "Backends"];
// Widths are percentages of the drawing's, and heights are pixels. The stylesheet leaves both to this file.
const [COLUMN_STEP, NODE_WIDTH, ROW_STEP, NODE_HEIGHT] = [26.25, 21.25, 66, 54];
const BAND_GAP = 0.35;

export const headings = el("div", { className: "headings" });
export const drawing = el("div", {
  className: "drawing",
  onpointerover: ({ target }) => light(target.closest(".node")?.dataset.id),
  onpointerleave: () => light(),
});

export function count(strands) {
  const all = nodesOf(strands);
  const heading = (name, column) => {
    const nodes = all.filter((node) => node.column === column);
    const failing = nodes.filter((node) => node.tone === "bad").length;
    const counts = [badge("", number(nodes.length)), failing > 0 && badge("bad", `${number(failing)} failing`)];
    return at(el("div", {}, el("h2", {}, name), counts), column);
  };
  fill(headings, COLUMNS.map(heading));
}

/** `linkOf(node)` gives the properties that make its box a link. */
export function draw(strands, linkOf, nothing) {
  const rows = arrange(strands);
  const nodes = nodesOf(strands).sort((a, b) => a.column - b.column || rows.get(a) - rows.get(b));
  const edges = nodes.flatMap((node) => [...node.from.map((from) => [from, node]), ...node.to.map((to) => [node, to])]);
  const height = Math.max(1, ...[...rows.values()].map((row) => row + 1)) * ROW_STEP;
  const canvas = svg("svg", { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none" });
  canvas.append(...edges.map((ends) => curve(ends, rows)));
  drawing.style.height = `${height}px`;
  fill(drawing, nodes.length ? [canvas, nodes.map((node) => box(node, rows.get(node), linkOf(node)))] : empty(nothing));
}

/**
 * A band of rows for what fails on each Gateway, and then one for the rest of each. In a band, a backend is level with its
 * first route, or else as near below as it can be.
 */
function arrange(page) {
  const rows = new Map();
  const free = COLUMNS.map(() => 0);
  for (const band of Map.groupBy(page, ({ rank, nodes: [first] }) => `${rank === 0} ${first.column === 0 && first.id}`).values()) {
    free.fill(rows.size && Math.max(...free) + BAND_GAP);
    for (const node of nodesOf(band).filter((node) => !rows.has(node))) {
      rows.set(node, Math.max(free[node.column], node.column === 3 ? free[2] - 1 : 0));
      free[node.column] = rows.get(node) + 1;
    }
  }
  return rows;
}

function box({ id, column, kind, name, detail, tone, reason }, row, link) {
  const properties = { className: `node ${tone}`, title: `${id}\n${detail}`, data: { id, column }, ...link };
  const second = el("small", {}, kind, reason ? [" · ", el("b", {}, reason)] : detail && ` · ${detail}`);
  const element = el("a", properties, el("strong", {}, name), second);
  Object.assign(element.style, { top: `${row * ROW_STEP}px`, height: `${NODE_HEIGHT}px` });
  return at(element, column);
}

function light(id) {
  for (const path of drawing.querySelectorAll("path")) {
    path.classList.toggle("lit", path.dataset.from === id || path.dataset.to === id);
  }
}

function at(element, column) {
  Object.assign(element.style, { left: `${column * COLUMN_STEP}%`, width: `${NODE_WIDTH}%` });
  return element;
}

function curve([from, to], rows) {
  const [x1, x2] = [from.column * COLUMN_STEP + NODE_WIDTH, to.column * COLUMN_STEP];
  const [y1, y2] = [from, to].map((node) => rows.get(node) * ROW_STEP + NODE_HEIGHT / 2);
  const middle = (x1 + x2) / 2;
  const d = `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`;
  return svg("path", { d, class: to.tone, "data-from": from.id, "data-to": to.id });
}

function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  return element;
}
