// Asks the debug routes.

import { el, fill } from "./dom.js";

const PATIENCE_MS = 30_000;

/** No answer came, or one that is not Chancery's. Any other error holds the server's own refusal. */
export class Unreachable extends Error {}

let pending = new AbortController();

/** How many requests got no answer. Whatever was loaded before the latest of them may lack a part. */
export let failures = 0;

/** The answer must begin within `patience`. */
export async function get(route, query = {}, patience = PATIENCE_MS) {
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(), patience);
  const signal = AbortSignal.any([pending.signal, silence.signal, AbortSignal.timeout(PATIENCE_MS)]);
  let response, answer;
  try {
    // With a cache, the browser holds a request back while an earlier one for its URL hangs.
    response = await fetch(`${route}?${new URLSearchParams(query)}`, { signal, cache: "no-store" });
    clearTimeout(timer);
    answer = await response.json();
  } catch {
    failures++;
    throw new Unreachable("the server did not answer");
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** Ends the requests that wait, which may be on connections that will never answer. */
export function abandon() {
  pending.abort();
  pending = new AbortController();
}

/**
 * Returns a function that shows in `element` what `make` resolves to, or its error, unless a later call overtakes it.
 * While the server is unreachable, an earlier answer to the same `question` stays. The function tells whether it
 * showed an answer.
 */
export function latest(element) {
  let [calls, answered] = [0, null];
  return async (question, make) => {
    const call = ++calls;
    const [content, error] = await make().then((content) => [content], (error) => [null, error]);
    if (call !== calls || (error instanceof Unreachable && question === answered)) return false;
    answered = question;
    fill(element, error ? el("p", { className: "bad" }, error.message) : content);
    return !error;
  };
}
