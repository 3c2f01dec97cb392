// `chancery explain` as a form. The answer follows the configuration as it changes.

import { Address, go } from "./address.js";
import { el, fill } from "./dom.js";
import { write } from "./listing.js";
import { badge, cited, code, line, more, note, sections } from "./parts.js";
import { get, latest } from "./server.js";

const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "CONNECT", "TRACE", "gRPC"];
const TONES = { forward: "good", redirect: "good", respond: "warn", close: "bad" };
const ENDPOINTS_SHOWN = 10;
// The names of the headers that are likely to hold a credential.
const CREDENTIAL = /auth|cookie|credential|jwt|key|pass|secret|session|signature|token/i;

const method = el("select", { ariaLabel: "Method" }, METHODS.map((name) => el("option", {}, name)));
const url = el("input", { name: "url", ariaLabel: "URL", placeholder: "https://shop.example.com/cart", required: true });
const headers = el("textarea", { ariaLabel: "Headers", placeholder: "Headers, one on each line: X-Canary: yes", rows: 2 });
const form = el("form", { spellcheck: false, onsubmit }, el("div", { className: "bar" }, method, url, el("button", {}, "Explain")), headers);
const [remark, results] = [el("div", { className: "remark" }), el("div")];
const show = latest(results);
// By address, the questions as they were typed. An address gets sent on and stays in the browser's history, so it holds
// no credential.
const typed = new Map();
let question = {};

export default {
  root: el("section", {}, form, remark, results),
  show(address) {
    const shared = { method: address.get("method") || "GET", url: address.get("url"), header: address.all("header") };
    question = typed.get(String(address)) ?? shared;
    write(method, question.method);
    write(url, question.url);
    write(headers, question.header.join("\n"));
    const withheld = shared.header.filter((text) => isCredential(text) && text.endsWith(":")).map(nameOf);
    fill(remark, withheld.length > 0 && note(`This page's address leaves out the value of ${withheld.join(", ")}.`));
    ask();
  },
  load: (isChanged) => isChanged && ask(),
};

const nameOf = (header) => header.split(":")[0].trim();
const isCredential = (header) => CREDENTIAL.test(nameOf(header));

function onsubmit(event) {
  event.preventDefault();
  const header = headers.value.split("\n").filter((text) => text.trim());
  const address = new Address("explain", {
    method: method.value !== "GET" && method.value,
    url: url.value.replace(/^(\s*(?:\w+:\/\/)?)[^/?#]*@/, "$1"),
    header: header.map((text) => (isCredential(text) ? `${text.trim().split(/[:\s]/)[0]}:` : text)),
  });
  typed.set(String(address), { method: method.value, url: url.value, header });
  go(address);
}

function ask() {
  const isGrpc = question.method === "gRPC";
  const lacksType = isGrpc && !question.header.some((text) => nameOf(text).toLowerCase() === "content-type");
  const lines = [...question.header, ...(lacksType ? ["content-type: application/grpc"] : [])];
  const query = [["method", isGrpc ? "POST" : question.method], ["url", question.url], ...lines.map((text) => ["header", text])];
  return show(JSON.stringify(query), async () => {
    if (!question.url) return [];
    const { explanations, error } = await get("debug/explain", query);
    if (error) throw new Error(error);
    return explanations.map(explanation);
  });
}

const explanation = (own) =>
  sections({
    Gateway: own.gateway,
    Result: [badge(own.status >= 500 ? "bad" : TONES[own.outcome], own.outcome), ` ${own.summary}`],
    Rejected: own.rejections.map((text) => el("p", { className: "bad" }, text)),
    Path: own.normalizedPath && ["matched as ", code(own.normalizedPath)],
    Listener: own.listener && cited(own.listener),
    Rule: own.rule && cited(own.rule),
    Clients: own.admitted && `only from ${own.admitted}`,
    Filters: own.filters.map((text) => line(text)),
    Policies: own.policies.map(cited),
    Backends: own.backends.map(backend),
    "Near misses": own.nearMisses.length > 0 && [own.nearMisses.map(miss), more(own.nearMissesLeftOut)],
  });

const miss = (own) => [cited(own), note(own.why)];

const backend = ({ name, percent, weight, detail, endpoints, policies }) => [
  line(el("strong", {}, name), ` ${percent}% (weight ${weight}), ${detail}`),
  note(endpoints.slice(0, ENDPOINTS_SHOWN).join(", ")),
  more(endpoints.length - ENDPOINTS_SHOWN),
  policies.map(cited),
];
