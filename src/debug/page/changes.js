// The latest snapshot versions: the objects that caused each, and the resources that it changed.

import { Listing, badge, code, el, fill, line, more, note, table, time } from "./parts.js";

const HEADINGS = ["Time", "New version", "Cause", "Resources"];
const TONES = { added: "good", changed: "", removed: "warn" };

const results = el("div");
const listing = new Listing({
  label: "Search changes",
  size: 25,
  text: (own) => JSON.stringify([own.versions, own.causes.first, own.resources.map((resource) => resource.name)]),
  draw: (page) => fill(results, page.length ? table(HEADINGS, page.map(row)) : note("No change to show.")),
});

export default {
  root: el("section", {}, listing.bar, results),
  load: (history) => listing.set(history.revisions),
};

const row = ({ time: when, versions, causes, resources, resourceCount }) => [
  time(when),
  Object.entries(versions).map(([gateway, version]) => line(`${gateway} `, version ? code(version) : "is gone")),
  [causes.first.map((cause) => line(cause)), more(causes.count - causes.first.length)],
  [resources.map(resource), more(resourceCount - resources.length)],
];

const resource = ({ change, type, name }) => line(badge(TONES[change], change), ` ${type} `, code(name));
