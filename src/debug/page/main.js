// Shows the view that the URL's fragment names, and keeps it current.
//
// A view has a `root` element, and `load(history)`, which runs when the configuration has changed, or at every poll
// if the view is `live`.

import changes from "./changes.js";
import explain from "./explain.js";
import { el, get, place } from "./parts.js";
import problems from "./problems.js";
import proxies from "./proxies.js";
import resources from "./resources.js";
import rollouts from "./rollouts.js";
import routes from "./routes.js";

const VIEWS = new Map(Object.entries({ routes, problems, proxies, rollouts, changes, resources, explain }));
const LEAST_PAUSE_MS = 1000;
// The pause is this many times what a poll took, so that an open page costs a busy server little.
const PAUSE_FACTOR = 4;

const loaded = new Map();
let wake = () => {};

const chosen = () => VIEWS.get(location.hash.slice(1)) ?? routes;

function show() {
  const link = ([name, view]) => el("a", { href: `#${name}`, ariaCurrent: view === chosen() ? "page" : null }, name);
  document.querySelector("nav").replaceChildren(...[...VIEWS].map(link));
  document.querySelector("main").replaceChildren(chosen().root);
  wake();
}

function warn(text) {
  const alert = document.querySelector("#alert");
  alert.hidden = !text;
  if (alert.textContent !== text) alert.textContent = text;
}

async function poll(view) {
  const history = await get("debug/history");
  const state = JSON.stringify([history.batches, history.revisions[0]?.time, history.errors]);
  if (view.live || loaded.get(view) !== state) await view.load(history);
  loaded.set(view, state);
  const [fault] = history.errors;
  warn(fault ? `The files are refused, and the last good set is served. ${place(fault)}: ${fault.message}` : "");
}

addEventListener("hashchange", show);
document.addEventListener("visibilitychange", () => wake());
show();

for (;;) {
  const started = performance.now();
  const woken = new Promise((resolve) => (wake = resolve));
  if (!document.hidden) {
    await poll(chosen()).catch((error) => warn(`What you see may be stale: ${error.message}`));
  }
  setTimeout(wake, Math.max(LEAST_PAUSE_MS, PAUSE_FACTOR * (performance.now() - started)));
  await woken;
}
