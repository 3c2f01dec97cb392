// The latest snapshot versions: the objects that caused each, and the resources that it changed.

import { Listing, badge, code, el, empty, fill, line, more, table, time } from "./parts.js";

const HEADINGS = ["Time", "New version", "Cause", "Resources"];
const TONES = { added: "good", changed: "", removed: "warn" };
const NAMES_SHOWN = 6;

const results = el("div");
const listing = new Listing({
  label: "Search changes",
  size: 25,
  text: (own) => JSON.stringify([own.versions, own.causes.first, own.resources.map((resource) => resource.name)]),
  draw: (page) => fill(results, page.length ? table(HEADINGS, page.map(row)) : empty("No change to show.")),
});

export default {
  root: el("section", {}, listing.bar, results),
  load: (history) => listing.set(history.revisions),
};

const row = ({ time: when, versions, causes, resources, resourceCount }) => [
  time(when),
  Object.entries(versions).map(([gateway, version]) => line(`${gateway} `, version ? code(version) : "is gone")),
  [causes.first.slice(0, NAMES_SHOWN).map((cause) => line(cause)), more(causes.count - NAMES_SHOWN)],
  [resources.slice(0, NAMES_SHOWN).map(resource), more(resourceCount - NAMES_SHOWN)],
];

const resource = ({ change, type, name }) => line(badge(TONES[change], change), ` ${type} `, code(name));
