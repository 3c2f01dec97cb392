// What `chancery check` would say of all that is served, policies and backends included.

import { el, fill } from "./dom.js";
import { Listing } from "./listing.js";
import { badge, code, empty, note, number, place, table } from "./parts.js";
import { get } from "./server.js";

const GRAVITY = ["failing", "degraded", "error", "warning"];

const results = el("div");
const listing = new Listing({
  label: "Search problems",
  size: 100,
  text: (own) => [own.severity, own.object, own.file, own.reason, own.message].join(" "),
  draw(page, total) {
    const nothing = total ? `No problem matches the search, of ${number(total)} in all.` : "No problems.";
    fill(results, page.length ? table(["", "Object", "Field", "Problem"], page.map(row)) : empty(nothing));
  },
});

export default {
  root: el("section", {}, listing.bar, results),
  show: (address) => listing.show(address),
  // Moving an object to another line or file changes no configuration, so every poll loads.
  async load() {
    const answer = await get("debug/problems");
    const all = [...answer.errors, ...answer.objects.flatMap(rowsOf), ...answer.warnings];
    listing.set(all.sort((a, b) => GRAVITY.indexOf(a.severity) - GRAVITY.indexOf(b.severity)));
  },
};

/** An outage takes the place of the problem that it tells of. */
function rowsOf({ serving, outages = [], problems }) {
  const isTold = (own) => outages.some(({ pointer, message }) => pointer === own.pointer && message.endsWith(own.message));
  return [...outages.map((own) => ({ ...own, severity: serving })), ...problems.filter((own) => !isTold(own))];
}

const row = (own) => [
  badge(own.severity === "warning" ? "warn" : "bad", own.severity),
  [own.object, note(place(own))],
  code(own.pointer),
  [own.message, note(own.remedy)],
];
