// Turns /debug/graph into nodes with their health, and into strands: the units that are searched and paged.
//
// A strand is a route with all that leads to it and from it, or else a listener without routes and its Gateway.

import { number } from "./parts.js";

/** The column of the routes. */
export const ROUTES = 2;

// What a node says of an outage, by its cause.
const CAUSES = {
  Unattached: "not attached",
  ListenerClosed: "listener closed",
  ClosedByPolicy: "closed by a policy",
  InvalidRule: "invalid rule",
  InvalidBackend: "invalid backend",
  NoBackend: "no backend",
  NoEndpoints: "no endpoint",
  NoReadyPods: "no ready pod",
};
const TONES = ["bad", "warn", "good"];
// The conditions that are unwelcome when they are true.
const WARNINGS = ["Conflicted", "InsecureFrontendValidationMode", "OverlappingTLSConfig", "PartiallyInvalid"];

export function toneOf({ type, status }) {
  if (WARNINGS.includes(type)) return status === "True" ? "warn" : "good";
  // Chancery's other conditions leave the gravity to the problems that come with them.
  if (type.startsWith("chancery.dev/") && type !== "chancery.dev/Serving") return "warn";
  return { True: "good", False: "bad" }[status] ?? "warn";
}

export const nodesOf = (strands) => [...new Set(strands.flatMap((strand) => strand.nodes))];

/** The least healthy come first. */
export function strandsOf(graph) {
  const caused = outagesByCulprit(graph.routes);
  const gateways = new Map();
  const listeners = new Map();
  for (const own of graph.listeners) {
    if (!gateways.has(own.gateway)) gateways.set(own.gateway, gateway(own.gateway, graph.parents[own.gateway], caused));
    listeners.set(own.id, listener(own, graph.parents[own.parent], gateways.get(own.gateway)));
  }
  const backends = new Map(Object.entries(graph.backends).map(([id, count]) => [id, backend(id, count, caused)]));
  const routes = graph.routes.map((own) => route(own, listeners, backends));
  const used = new Set(routes.flatMap((own) => own.from));
  const strands = [...routes, ...[...listeners.values()].filter((own) => !used.has(own))].map(strand);
  return strands.sort((a, b) => a.rank - b.rank || a.rankAbove - b.rankAbove);
}

/** For each object, the distinct outages that routes have because of it. */
function outagesByCulprit(routes) {
  const caused = new Map();
  for (const outage of routes.flatMap((route) => route.report?.serving?.outages ?? [])) {
    for (const culprit of outage.culprits) {
      if (!caused.has(culprit)) caused.set(culprit, new Map());
      caused.get(culprit).set(outage.message, { ...outage, pointer: "" });
    }
  }
  return (id) => [...(caused.get(id)?.values() ?? [])];
}

function strand(own) {
  const ancestry = (node) => [...node.from.flatMap(ancestry), node];
  const nodes = [...ancestry(own), ...own.to];
  const [rank, rankAbove] = [[own, ...own.to], nodes].map((all) => Math.min(...all.map((node) => TONES.indexOf(node.tone))));
  // A Gateway and a backend also tell of the outages of other routes than this one.
  const names = nodes.flatMap((node) => [node.id, node.detail, ...node.matches, ...reasonsOf(node.conditions)]);
  const reasons = [own.state, ...[own, ...own.to].map((node) => node.reason), ...reasonsOf(own.problems), ...reasonsOf(own.outages)];
  return { id: own.id, nodes, rank, rankAbove, text: [...names, ...reasons].join(" ") };
}

/** Of conditions, problems or outages. */
function reasonsOf(all) {
  const faults = all.filter((own) => !own.status || toneOf(own) !== "good");
  return faults.flatMap(({ type, reason, cause, message }) => [type, reason, CAUSES[cause], message]);
}

function node(column, id, own) {
  const [kind, name] = id.split(" ");
  const none = { detail: "", matches: [], conditions: [], problems: [], outages: [], from: [], to: [] };
  const all = { column, id, kind, name, ...none, ...own };
  const ofProblems = all.problems.map((problem) => (problem.severity === "error" ? "bad" : "warn"));
  const tones = [...all.conditions.map(toneOf), ...ofProblems, all.outages.length ? "bad" : "good"];
  const fault = all.conditions.find((condition) => toneOf(condition) !== "good") ?? all.problems[0];
  const [outage] = all.outages;
  const reason = outage ? `${all.state === "degraded" ? "partly: " : ""}${CAUSES[outage.cause]}` : fault?.reason;
  return { tone: TONES.find((tone) => tones.includes(tone)), reason, ...all };
}

function gateway(id, report, caused) {
  const { state, outages = [] } = report?.serving ?? {};
  return node(0, id, {
    detail: report?.status?.addresses.map((address) => address.value).join(", ") ?? "",
    conditions: report?.status?.conditions ?? [],
    problems: report?.problems ?? [],
    state,
    outages: [...outages, ...caused(id).filter((own) => own.cause !== "ListenerClosed")],
  });
}

function listener({ id, name, protocol, port, hostname, parent }, report, gateway) {
  const conditions = report?.status?.listeners?.find((own) => own.name === name)?.conditions ?? [];
  const detail = [hostname !== "*" && hostname, parent !== gateway.id && parent].filter(Boolean).join(", ");
  return node(1, id, { kind: `${protocol} ${port}`, name, detail, conditions, from: [gateway] });
}

function route({ id, hostnames, matches, report, ...own }, listeners, backends) {
  const parents = report?.status?.parents ?? [];
  const about = ({ name, sectionName }) => [name, sectionName].filter(Boolean).join("#");
  const taken = matches.length > 1 ? `${matches.length} matches` : matches.join();
  return node(ROUTES, id, {
    detail: hostnames.filter((name) => name !== "*").join(", ") || taken,
    matches,
    conditions: parents.flatMap((one) => one.conditions.map((own) => ({ ...own, parent: about(one.parentRef) }))),
    problems: report?.problems ?? [],
    ...report?.serving,
    // A listener may have gone while the graph was read.
    from: own.listeners.flatMap((id) => listeners.get(id) ?? []),
    to: own.backends.map((id) => backends.get(id)),
  });
}

function backend(id, count, caused) {
  const detail = `${number(count)} ${count === 1 ? "endpoint" : "endpoints"}`;
  return node(3, id, count ? { detail } : { tone: "bad", reason: "no ready endpoint", outages: caused(id.replace(/:\d+$/, "")) });
}
