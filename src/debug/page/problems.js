// What `chancery check` would say of all that is served, policies and backends included.

import { Listing, badge, code, el, empty, fill, get, note, place, table } from "./parts.js";

const results = el("div");
const listing = new Listing({
  label: "Search problems",
  size: 100,
  text: (own) => [own.object, own.file, own.reason, own.message].join(" "),
  draw: (page) => fill(results, page.length ? table(["", "Object", "Field", "Problem"], page.map(row)) : empty("No problems.")),
});

export default {
  root: el("section", {}, listing.bar, results),
  async load() {
    const { errors, warnings, objects } = await get("debug/objects");
    const all = [...errors, ...objects.flatMap((object) => object.problems), ...warnings];
    listing.set(all.sort((a, b) => a.severity.localeCompare(b.severity)));
  },
};

const row = (own) => [
  badge(own.severity === "error" ? "bad" : "warn", own.severity),
  [own.object, note(place(own))],
  code(own.pointer),
  [own.message, note(own.remedy)],
];
