// What the views are made of.

import { el } from "./dom.js";

export const number = (count) => count.toLocaleString("en");
export const note = (...children) => el("p", { className: "note" }, children);
export const empty = (text) => el("p", { className: "empty" }, text);
export const code = (text) => el("code", {}, text);
export const line = (...children) => el("div", {}, children);
export const link = (address, text) => el("a", { href: String(address) }, text);
export const place = ({ file, line }) => [file, line].filter(Boolean).join(":");
export const more = (count) => count > 0 && note(`and ${number(count)} more`);
export const clock = (when) => new Date(when).toLocaleString("sv");
export const time = (text) => el("time", { dateTime: text, title: text }, clock(text));

/** The tone is `good`, `warn`, `bad` or empty. */
export const badge = (tone, text) => el("span", { className: `badge ${tone}` }, text);

/** A part of an object, what it says, and where it is written. */
export const cited = (own) =>
  line(el("strong", {}, own.object), " ", code(own.section), ` ${own.detail} `, el("small", {}, place(own)));

/** Each cell knows its heading, since a narrow window has no room for columns. */
export function table(headings, rows) {
  const cell = (content, column) => el("td", { data: { heading: headings[column] } }, content);
  const head = el("thead", {}, el("tr", {}, headings.map((heading) => el("th", {}, heading))));
  return el("table", {}, head, el("tbody", {}, rows.map((cells) => el("tr", {}, cells.map(cell)))));
}

/** Contents by their headings. Empty ones are left out. */
export function sections(contents) {
  const filled = Object.entries(contents).filter(([, content]) => content && content.length !== 0);
  return el("dl", {}, filled.map(([heading, content]) => [el("dt", {}, heading), el("dd", {}, content)]));
}
