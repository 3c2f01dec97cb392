// Shows the view that the address names, keeps it current, and says when it cannot.
//
// A view has a `root` element, `show(address, isNew)`, which runs at every move, and `load(isChanged, history)`, which
// runs at every poll. `isChanged` says that the configuration may differ from what the view loaded last.

import { follow } from "./address.js";
import changes from "./changes.js";
import { el } from "./dom.js";
import explain from "./explain.js";
import { clock, place } from "./parts.js";
import problems from "./problems.js";
import proxies from "./proxies.js";
import resources from "./resources.js";
import rollouts from "./rollouts.js";
import routes from "./routes.js";
import { Unreachable, abandon, failures, get } from "./server.js";

const VIEWS = new Map(Object.entries({ routes, problems, proxies, rollouts, changes, resources, explain }));
const POLL_MS = 1000;
// A poll asks for little, so a server that is silent for this long counts as unreachable.
const POLL_PATIENCE_MS = 5000;
// A view rests this many times what its load took, so that an open page costs a busy server little.
const REST_FACTOR = 4;
const LONGEST_REST_MS = 5000;

const [main, banner] = [document.querySelector("main"), document.querySelector("#alert")];
const tabs = new Map([...VIEWS].map(([name, view]) => [view, el("a", { href: `#${name}` }, name)]));
const states = new Map([...VIEWS.values()].map((view) => [view, { restsUntil: 0 }]));
let [shown, unreachableSince, refusal] = [null, null, ""];
let wake = () => {};

function show(address, isNew) {
  if (!VIEWS.has(address.view)) address.view = "routes";
  const view = VIEWS.get(address.view);
  tabs.get(view).href = address;
  if (view !== shown) enter(view, isNew);
  view.show(address, isNew);
}

/** The focus stays on a tab. From a view that leaves, it goes to where it last was in the next one. */
function enter(view, isNew) {
  const hasFocus = main.contains(document.activeElement);
  if (hasFocus) states.get(shown).focus = document.activeElement;
  shown = view;
  tabs.forEach((tab, own) => (tab.ariaCurrent = own === view ? "page" : null));
  main.replaceChildren(view.root);
  const { focus } = states.get(view);
  if (hasFocus) (focus?.isConnected ? focus : main).focus({ preventScroll: true });
  if (isNew) scrollTo(0, 0);
  wake();
}

function warn() {
  const { error } = states.get(shown);
  const reach = unreachableSince && `The server has been unreachable since ${clock(unreachableSince)}. What you see may be stale.`;
  const text = reach || (error ? `What you see may be stale: ${error.message}` : refusal);
  banner.hidden = !text;
  if (banner.textContent !== text) banner.textContent = text;
}

/** It never waits for a view, so a slow view delays no news of the server. */
async function poll() {
  const started = Date.now();
  try {
    const history = await get("debug/history", {}, POLL_PATIENCE_MS);
    const [fault] = history.errors;
    unreachableSince = null;
    refusal = fault ? `The files are refused, and the last good set is served. ${place(fault)}: ${fault.message}` : "";
    load(shown, history);
  } catch (error) {
    if (error instanceof Unreachable) {
      unreachableSince ??= started;
      abandon();
      states.forEach((state) => (state.error = null));
    } else {
      [unreachableSince, refusal] = [null, `What you see may be stale: ${error.message}`];
    }
  }
  warn();
}

async function load(view, history) {
  const [state, started, failuresBefore] = [states.get(view), performance.now(), failures];
  if (started < state.restsUntil) return;
  const version = JSON.stringify([history.batches, history.revisions[0]?.time, history.errors, failures]);
  state.restsUntil = Infinity;
  try {
    await view.load(state.version !== version, history);
    [state.version, state.error] = [version, null];
  } catch (error) {
    state.error = unreachableSince ? null : error;
  }
  const rest = failures === failuresBefore ? REST_FACTOR * (performance.now() - started) : 0;
  state.restsUntil = performance.now() + Math.min(rest, LONGEST_REST_MS);
  warn();
}

document.querySelector("nav").append(...tabs.values());
document.addEventListener("visibilitychange", () => wake());
follow(show);

for (;;) {
  const woken = new Promise((resolve) => (wake = resolve));
  const timer = setTimeout(wake, POLL_MS);
  if (!document.hidden) await poll();
  await woken;
  clearTimeout(timer);
}
