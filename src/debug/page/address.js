// The URL's fragment, such as `#routes?search=cart&chosen=HTTPRoute+default/shop`. It holds all that the reader has
// searched for, chosen and asked, so a view is drawn from it and from the server's answers alone.

// Browsers refuse a page that changes its address at the speed of typing, so keystrokes are written this far apart.
const WRITE_MS = 400;

// The address that has been typed, until it is written.
let typed = null;
let showTyped = () => {};

export class Address {
  #fields;

  /** A field whose value is empty is left out, and one whose value is an array is repeated. */
  constructor(view, fields = {}, base = "") {
    this.view = view;
    this.#fields = new URLSearchParams(base);
    for (const [name, values] of Object.entries(fields)) {
      this.#fields.delete(name);
      for (const value of [values].flat().filter(Boolean)) this.#fields.append(name, value);
    }
  }

  static present() {
    if (typed) return typed;
    const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
    return new Address(view, {}, query);
  }

  get(name) {
    return this.#fields.get(name) ?? "";
  }

  all(name) {
    return this.#fields.getAll(name);
  }

  with(fields) {
    return new Address(this.view, fields, this.#fields);
  }

  toString() {
    const query = String(this.#fields).replace(/%2F|%3A/g, decodeURIComponent);
    return `#${this.view}${query && "?"}${query}`;
  }
}

/** Calls `show(address, isNew)` now and at every move. A move by Back or Forward is not new. */
export function follow(show) {
  showTyped = () => show(typed, false);
  const arrive = () => {
    typed = null;
    const isNew = history.state === null;
    if (isNew) history.replaceState({}, "");
    show(Address.present(), isNew);
  };
  addEventListener("popstate", arrive);
  arrive();
}

/** The keystrokes of one search make one step for Back, which `endTyping` ends. */
export function go(address, { isTyping = false } = {}) {
  if (isTyping && history.state?.isTyping) {
    if (!typed) setTimeout(writeTyped, WRITE_MS);
    typed = address;
    return showTyped();
  }
  writeTyped();
  history[String(address) === String(Address.present()) ? "replaceState" : "pushState"]({ isTyping }, "", String(address));
  dispatchEvent(new PopStateEvent("popstate"));
}

export function endTyping() {
  writeTyped();
  history.replaceState({}, "");
}

function writeTyped() {
  if (typed) history.replaceState(history.state, "", String(typed));
  typed = null;
}
