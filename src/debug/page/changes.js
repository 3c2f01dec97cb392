// The latest snapshot versions: the objects that caused each, and the resources that it changed.

import { el, fill } from "./dom.js";
import { Listing, wordsOf } from "./listing.js";
import { badge, code, empty, line, link, more, note, number, table, time } from "./parts.js";
import { get } from "./server.js";

const HEADINGS = ["Time", "New version", "Cause", "Resources"];
const TONES = { added: "good", changed: "", removed: "warn" };
const NAMES_SHOWN = 6;

const results = el("div");
const listing = new Listing({
  label: "Search changes",
  size: 25,
  text: (own) => own.text,
  draw: (page) => fill(results, page.length ? table(HEADINGS, page.map(row)) : empty("No change to show.")),
});
// By time. A revision never changes, so all its names are asked for only once.
let known = new Map();

export default {
  root: el("section", {}, listing.bar, results),
  show: (address) => listing.show(address),
  async load(isChanged, history) {
    if (!isChanged) return;
    const revisions = await Promise.all(history.revisions.map((own) => known.get(own.time) ?? whole(own)));
    known = new Map(revisions.map((own) => [own.time, own]));
    listing.set(revisions);
  },
};

async function whole(brief) {
  const isCut = brief.causes.first.length < brief.causes.count || brief.resources.length < brief.resourceCount;
  const { revisions } = isCut ? await get("debug/history", { time: brief.time }) : { revisions: [] };
  const own = revisions.find(({ time }) => time === brief.time) ?? brief;
  return { ...own, text: [Object.entries(own.versions), own.causes.first, own.resources.map(resourceText)].flat().join(" ") };
}

const resourceText = ({ change, type, name }) => `${change} ${type} ${name}`;
const resource = ({ change, type, name }) => line(badge(TONES[change], change), ` ${type} `, code(name));

function row({ time: when, versions, causes, resources, resourceCount }) {
  const isOpen = listing.address.get("chosen") === when;
  const isLong = Math.max(causes.first.length, resources.length) > NAMES_SHOWN;
  const toggle = link(listing.address.with({ chosen: !isOpen && when }), isOpen ? "Show fewer" : "Show all");
  return [
    [time(when), isLong && line(toggle)],
    Object.entries(versions).map(([gateway, version]) => line(`${gateway} `, version ? code(version) : "is gone")),
    names(causes.first, causes.count, isOpen, String, (cause) => line(cause)),
    names(resources, resourceCount, isOpen, resourceText, resource),
  ];
}

/** Those that hold the most words of the search come first. */
function names(kept, count, isOpen, text, draw) {
  const words = wordsOf(listing.address);
  const scored = kept.map((own) => [own, words.filter((word) => text(own).toLowerCase().includes(word)).length]);
  const shown = scored.sort(([, one], [, other]) => other - one).slice(0, isOpen ? Infinity : NAMES_SHOWN);
  const lines = shown.map(([own, score]) => Object.assign(draw(own), score > 0 && { className: "found" }));
  const lost = count > kept.length && note(`The names of ${number(count - kept.length)} are not kept.`);
  return [lines, more(count - shown.length), (isOpen || words.length > 0) && lost];
}
