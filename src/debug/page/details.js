// What the Routes view says of the chosen node: its health and, of a route, its rules and resources.

import { Address } from "./address.js";
import { el } from "./dom.js";
import { toneOf } from "./graph.js";
import { badge, cited, code, line, link, more, note, place, sections, table } from "./parts.js";
import { get } from "./server.js";

const ENDPOINTS_SHOWN = 50;

export const title = (id, detail, back) =>
  el("div", { className: "bar" }, el("h3", {}, id), note(detail), el("a", { href: back, className: "button" }, "Show all"));

export function faults({ problems, outages }) {
  const problem = ({ pointer, message, remedy }) =>
    el("div", { className: "outage warn" }, code(pointer), ` ${message}`, note(remedy));
  const outage = ({ pointer, message, remedy }) =>
    el("div", { className: "outage bad" }, el("strong", {}, message), note(pointer && [code(pointer), " "], remedy));
  const isOutage = (own) => outages.some(({ pointer, message }) => pointer === own.pointer && message.endsWith(own.message));
  return [outages.map(outage), problems.filter((own) => !isOutage(own)).map(problem)];
}

export function conditions(node) {
  const row = (own) => [[badge(toneOf(own), `${own.type}: ${own.status}`), own.parent && ` on ${own.parent}`], own.reason, own.message];
  return node.conditions.length > 0 && table(["Condition", "Reason", "Message"], node.conditions.map(row));
}

export async function rules({ kind, name }) {
  const route = await get(`debug/routes/${kind}/${name.split("/").map(encodeURIComponent).join("/")}`);
  const resource = (own) => {
    const isShared = !["cluster", "endpoint"].includes(own.type);
    const address = new Address("resources", { search: isShared ? name : own.name, chosen: `${own.gateway} ${own.type} ${own.name}` });
    return line(`${own.type} `, link(address, own.name), " ", el("small", {}, own.gateway));
  };
  return [
    route.file && sections({ File: place(route) }),
    route.rules.map(rule),
    route.resources.length > 0 && sections({ Resources: route.resources.map(resource) }),
  ];
}

const rule = ({ matches, handlings }) =>
  el("div", { className: "rule" }, sections({ Rule: el("strong", {}, matches[0]?.section), Matches: matches.map(match) }), handlings.map(handling));

function match({ detail, example, ...own }) {
  const question = example && new Address("explain", { method: example.method, url: example.url, header: example.headers });
  return line(code(detail), " ", question && link(question, "Explain"), " ", el("small", {}, place(own)));
}

const handling = ({ listeners, answer, admitted, policies, backends }) =>
  sections({
    Listeners: listeners.join(", ") || "none",
    Clients: admitted && `only from ${admitted}`,
    Policies: policies.length ? policies.map(cited) : listeners.length > 0 && "none",
    Answer: answer,
    Backends: backends.map(backend),
  });

const backend = ({ name, weight, endpoints, policies }) => [
  line(el("strong", {}, name), ` weight ${weight}`),
  endpoints && [note(endpoints.slice(0, ENDPOINTS_SHOWN).join(", ") || "no ready endpoint"), more(endpoints.length - ENDPOINTS_SHOWN)],
  policies.map(cited),
];
