// Gateways, listeners, routes and backends, a page of routes at a time. Choosing a node keeps what runs through it.

import { Address } from "./address.js";
import * as details from "./details.js";
import { el, fill, withId } from "./dom.js";
import { count, draw, drawing, headings } from "./drawing.js";
import { ROUTES, strandsOf } from "./graph.js";
import { Listing } from "./listing.js";
import { Unreachable, get, latest } from "./server.js";

// A word with a scheme, or one that begins with a host that has a dot or a port. A name such as `default/shop` is neither.
const URL_LIKE = /^(\w+:\/\/.|[\w-]+(\.[\w-]|:\d))/;

const [summary, rules, conditions] = [el("div"), el("div", { className: "rules" }), el("div")];
const aside = el("aside", { hidden: true }, summary, rules, conditions);
const showRules = latest(rules);
const listing = new Listing({
  label: "Search names, hosts, paths and reasons, or paste a URL",
  size: 40,
  text: (strand) => strand.text,
  holds: (strand, word) => word === found.url?.toLowerCase() && found.ranks.has(strand.id),
  draw: (page) => draw(page, linkOf, found.url === urlOf() ? "Nothing to show." : "Searching…"),
});
let address = new Address("routes");
let [strands, chosen] = [null, null];
// The routes that the server finds for the URL in the search, each with its place among them.
let found = { url: undefined, ranks: new Map() };

export default {
  root: el("section", {}, listing.bar, aside, headings, drawing),
  show(next, isNew) {
    const [before, after] = [address.get("chosen"), next.get("chosen")];
    address = next;
    if (after !== before) fill(rules);
    redraw();
    if (isNew && after && after !== before) scrollTo(0, 0);
    if (isNew && before && !after) (withId(drawing, before) ?? drawing.querySelector("a"))?.focus();
    // The next poll says that the server is unreachable, and asks again.
    if (found.url !== urlOf()) findUrl().catch(() => {});
    describe();
  },
  async load(isChanged) {
    if (isChanged) {
      strands = strandsOf(await get("debug/graph"));
      count(strands);
      await findUrl();
    }
    // Moving a route to another line or file changes no configuration.
    await describe();
  },
};

const urlOf = () => address.get("search").split(/\s+/).find((word) => URL_LIKE.test(word));

async function findUrl() {
  const url = urlOf();
  const unlessMalformed = (error) => (error instanceof Unreachable ? Promise.reject(error) : {});
  const { routes = [] } = url ? await get("debug/routes", { url }).catch(unlessMalformed) : {};
  if (url === urlOf()) found = { url, ranks: new Map(routes.map((id, rank) => [id, rank])) };
  redraw();
}

function redraw() {
  if (!strands) return listing.show(address);
  const id = address.get("chosen");
  const isIt = (node) => node.id === id;
  const through = strands.filter((strand) => strand.nodes.some(isIt));
  chosen = through[0]?.nodes.find(isIt);
  aside.hidden = !id;
  // A route's drawing is small and its details are long. Of any other node it is the other way round.
  const isBelow = chosen?.column === ROUTES;
  if (isBelow !== (drawing.nextSibling === aside)) (isBelow ? drawing : listing.bar).after(aside);
  const title = details.title(id, chosen ? chosen.detail : "is not in the configuration", choosing(null));
  fill(summary, id && [title, chosen && details.faults(chosen)]);
  fill(conditions, chosen && details.conditions(chosen));
  const rank = (strand) => found.ranks.get(strand.id) ?? found.ranks.size;
  listing.show(address, (chosen ? through : strands).toSorted((a, b) => rank(a) - rank(b)));
}

function describe() {
  const route = chosen?.column === ROUTES && chosen;
  return showRules(route?.id, async () => route && details.rules(route));
}

/** A route has no pages of its own, so the way back from it leads to the page that it was on. */
function choosing(node) {
  const keepsPage = [chosen, node].every((own) => !own || own.column === ROUTES);
  return address.with({ chosen: node?.id, page: keepsPage && address.get("page") });
}

const linkOf = (node) => (node === chosen ? { href: choosing(null), ariaCurrent: true } : { href: choosing(node) });
