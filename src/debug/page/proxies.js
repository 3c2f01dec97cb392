// The proxies that are connected to this replica. Those that need attention come first.

import { el, fill } from "./dom.js";
import { Listing } from "./listing.js";
import { badge, code, empty, line, note, number, table, time } from "./parts.js";
import { get } from "./server.js";

const STATES = new Map([["rejected", "bad"], ["waiting", "warn"], ["pending", "warn"], ["synced", "good"]]);
const HEADINGS = ["State", "Proxy", "Gateway", "Address", "Envoy", "Protocol", "Holds version", "Connected"];

const results = el("div");
const counts = el("span", { className: "counts" });
const listing = new Listing({
  label: "Search proxies",
  size: 100,
  controls: counts,
  text: ({ state, id, gateway, address, envoyVersion, variant, version, rejections }) =>
    [state, id, gateway, address, envoyVersion, variant, version, ...rejections.map((own) => own.message)].join(" "),
  draw: (page) => fill(results, page.length ? table(HEADINGS, page.map(row)) : empty("No proxy to show.")),
});

export default {
  root: el("section", {}, listing.bar, results),
  show: (address) => listing.show(address),
  async load() {
    const { nodes } = await get("debug/nodes");
    const groups = [...STATES].map(([state, tone]) => [state, tone, nodes.filter((own) => own.state === state)]);
    fill(counts, groups.map(([state, tone, all]) => badge(all.length ? tone : "", `${number(all.length)} ${state}`)));
    listing.set(groups.flatMap(([, , all]) => all));
  },
};

const row = (own) => [
  badge(STATES.get(own.state), own.state),
  [
    el("a", { href: `debug/nodes/${encodeURIComponent(own.id)}` }, own.id),
    own.state === "waiting" && note("Its Gateway does not exist."),
    own.rejections.map(({ type, resource, message }) => line(code(`${type} ${resource}`), ` ${message}`)),
  ],
  own.gateway,
  own.address,
  own.envoyVersion,
  own.variant,
  code(own.version),
  time(own.connectedAt),
];
