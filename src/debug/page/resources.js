// The xDS resources. The server searches them, and sends only the one that is opened.

import { code, el, empty, get, latest, more, note, number, searchBox, table, wordsOf } from "./parts.js";

const LINES_SHOWN = 1000;
const LINES_BEFORE = 8;
const ORIGINS_SHOWN = 4;

const search = searchBox("Search by name, type, Gateway, host or source object", list);
const [results, content] = [el("div"), el("div", { className: "content" })];
const [showResults, showContent] = [latest(results), latest(content)];
let opened;

export default {
  root: el("section", {}, el("div", { className: "bar" }, search), el("div", { className: "halves" }, results, content)),
  load: () => Promise.all([list(), opened && open(opened)]),
};

function list() {
  return showResults(async () => {
    const { resources, leftOut } = await get("debug/resources", { search: search.value });
    const row = (own) => [own.gateway, own.type, el("button", { className: "link", onclick: () => open(own) }, own.name)];
    return resources.length ? [table(["Gateway", "Type", "Name"], resources.map(row)), more(leftOut)] : empty("No resource to show.");
  });
}

function open(own) {
  opened = own;
  const [route, query] = [`debug/snapshots/${own.gateway}`, { type: own.type, name: own.name }];
  return showContent(async () => {
    const [found] = (await get(route, query)).resources;
    if (!found) return note(`${own.name} is no longer served.`);
    const whole = el("a", { href: `${route}?${new URLSearchParams(query)}` }, "JSON");
    return [
      el("div", { className: "bar" }, el("h3", {}, found.name), code(found.version), whole),
      found.origins.length > 0 && note(`From ${found.origins.slice(0, ORIGINS_SHOWN).join(", ")}`),
      more(found.origins.length - ORIGINS_SHOWN),
      excerpt(JSON.stringify(found.resource, null, 2).split("\n")),
    ];
  });
}

/** A large route table opens where it first holds the longest word that was searched for. */
function excerpt(lines) {
  const [word = ""] = wordsOf(search).sort((a, b) => b.length - a.length);
  const holds = (text) => word !== "" && text.toLowerCase().includes(word);
  const found = lines.findIndex(holds);
  const start = lines.length > LINES_SHOWN ? Math.max(0, found - LINES_BEFORE) : 0;
  const shown = lines.slice(start, start + LINES_SHOWN);
  const range = `Lines ${number(start + 1)}–${number(start + shown.length)} of ${number(lines.length)}`;
  const marked = shown.map((text) => (holds(text) ? el("mark", {}, `${text}\n`) : `${text}\n`));
  return [shown.length < lines.length && note(range), el("pre", {}, marked)];
}
