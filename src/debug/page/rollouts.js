// Each Gateway's rollout: its steps, who holds what, the two error rates, the difference, and what came before.

import { el, fill } from "./dom.js";
import { badge, code, empty, line, more, note, number, table, time } from "./parts.js";
import { get } from "./server.js";

const TONES = { rolling: "warn", queued: "", held: "bad", takenBack: "bad", undone: "warn", rolledOut: "good" };
const WORDS = { takenBack: "taken back", rolledOut: "rolled out" };
const ROWS_SHOWN = 50;

const root = el("section");

export default {
  root,
  show() {},
  async load() {
    const { rollouts } = await get("debug/rollouts");
    fill(root, rollouts.length ? rollouts.map(gateway) : empty("No Gateway has a RolloutPolicy, and nothing has changed yet."));
  },
};

const part = (title, headings, rows, count = rows.length) =>
  rows.length > 0 && [el("h3", {}, title), table(headings, rows.slice(0, ROWS_SHOWN)), more(count - ROWS_SHOWN)];

function gateway(own) {
  const step = ({ proxies, hold }, index) => badge(index + 1 === own.step ? "warn" : index < own.step ? "good" : "", `${proxies} for ${hold}`);
  const proxies = Object.entries(own.proxies).sort(([, one], [, other]) => other - one);
  return el(
    "article",
    { className: "rollout", data: { id: own.gateway } },
    el("h2", {}, own.gateway),
    note(own.summary),
    own.policy && el("p", { className: "steps" }, own.steps.map(step), badge("", "all")),
    part("Objects", ["State", "Object", "Reason"], Object.entries(own.objects).map(([object, { state, reason }]) => [badge(TONES[state], state), object, reason])),
    part("Errors", ["Route", "With the change", "Without it"], own.rates.map(({ subject, candidate, stable }) => [subject, rate(candidate), rate(stable)])),
    part("Difference", ["Change", "Resource"], own.difference.map(({ change, type, name }) => [change, [`${type} `, code(name)]]), own.differenceCount),
    part("Proxies", ["Proxy", "Revision"], proxies.map(([id, chosen]) => [id, chosen ? badge("warn", "candidate") : badge("good", "stable")])),
    part("History", ["Time", "Outcome", "Objects", "Reason"], own.history.map(event)),
  );
}

const rate = ({ errors, requests }) =>
  requests ? `${((100 * errors) / requests).toFixed(1)}% (${number(errors)} of ${number(requests)})` : "no request";

const event = ({ time: when, outcome, objects, objectCount, reason }) => [
  time(when),
  badge(TONES[outcome] ?? "", WORDS[outcome] ?? outcome),
  [objects.map((object) => line(object)), more(objectCount - objects.length)],
  reason,
];
