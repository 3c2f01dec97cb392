// The xDS resources. The server searches them, and sends only the one that is chosen.

import { el } from "./dom.js";
import { searchBox, wordsOf, write } from "./listing.js";
import { code, empty, more, note, number, table } from "./parts.js";
import { get, latest } from "./server.js";

const LINES_SHOWN = 1000;
const LINES_BEFORE = 8;
const ORIGINS_SHOWN = 4;

const search = searchBox("Search by name, type, Gateway, host or source object");
const [results, content] = [el("div"), el("div", { className: "content" })];
const [showResults, showContent] = [latest(results), latest(content)];
let address, revealed;

export default {
  root: el("section", {}, el("div", { className: "bar" }, search), el("div", { className: "halves" }, results, content)),
  show(next) {
    address = next;
    write(search, address.get("search"));
    list();
    open();
  },
  load: (isChanged) => isChanged && Promise.all([list(), open()]),
};

function list() {
  return showResults(address.get("search"), async () => {
    const { resources, leftOut } = await get("debug/resources", { search: address.get("search") });
    const row = ({ gateway, type, name }) => {
      const chosen = `${gateway} ${type} ${name}`;
      const ariaCurrent = chosen === address.get("chosen") || null;
      return [gateway, type, el("a", { href: address.with({ chosen }), ariaCurrent }, name)];
    };
    return resources.length ? [table(["Gateway", "Type", "Name"], resources.map(row)), more(leftOut)] : empty("No resource to show.");
  });
}

async function open() {
  const [, namespace, gateway, type, name] = address.get("chosen").match(/^([\w-]+)\/(\w[\w.-]*) (\w+) (.+)$/) ?? [];
  const [route, query] = [`debug/snapshots/${namespace}/${gateway}`, { type, name }];
  const isShown = await showContent(address.get("chosen"), async () => {
    if (!name) return [];
    const [found] = (await get(route, query)).resources;
    if (!found) return note(`${name} is no longer served.`);
    const whole = el("a", { href: `${route}?${new URLSearchParams(query)}` }, "JSON");
    return [
      el("div", { className: "bar" }, el("h3", {}, found.name), code(found.version), whole),
      found.origins.length > 0 && note(`From ${found.origins.slice(0, ORIGINS_SHOWN).join(", ")}`),
      more(found.origins.length - ORIGINS_SHOWN),
      excerpt(JSON.stringify(found.resource, null, 2).split("\n")),
    ];
  });
  if (isShown && revealed !== (revealed = address.get("chosen"))) reveal();
}

function reveal() {
  const [lines, mark] = [content.querySelector("pre"), content.querySelector("mark")];
  lines?.scrollTo(0, mark ? mark.offsetTop - lines.clientHeight / 4 : 0);
  // In a narrow window the content is above the list.
  if (lines && content.getBoundingClientRect().top < 0) content.scrollIntoView();
}

/** A large route table opens where it first holds the longest word that was searched for. */
function excerpt(lines) {
  const [word = ""] = wordsOf(address).sort((a, b) => b.length - a.length);
  const holds = (text) => word !== "" && text.toLowerCase().includes(word);
  const found = lines.findIndex(holds);
  const start = lines.length > LINES_SHOWN ? Math.max(0, found - LINES_BEFORE) : 0;
  const shown = lines.slice(start, start + LINES_SHOWN);
  const range = `Lines ${number(start + 1)}–${number(start + shown.length)} of ${number(lines.length)}`;
  const marked = shown.map((text) => (holds(text) ? el("mark", {}, `${text}\n`) : `${text}\n`));
  return [shown.length < lines.length && note(range), el("pre", {}, marked)];
}
