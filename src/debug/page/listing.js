// Searching and paging, both kept in the address.

import { Address, endTyping, go } from "./address.js";
import { el, fill } from "./dom.js";
import { number } from "./parts.js";

/** Typing drops these fields of the address, so that nothing earlier hides what the search finds. */
const NARROWING = { page: null, chosen: null };

export function searchBox(label) {
  const oninput = ({ target }) => go(Address.present().with({ search: target.value, ...NARROWING }), { isTyping: true });
  return el("input", { type: "search", placeholder: label, ariaLabel: label, spellcheck: false, oninput, onchange: endTyping });
}

/** Writing the same text again would move the caret. */
export function write(field, text) {
  if (field.value !== text) field.value = text;
}

export const wordsOf = (address) => address.get("search").toLowerCase().split(/\s+/).filter(Boolean);

/**
 * A list of any length. `draw` gets one page of the items that hold every word searched for, and the length of the whole
 * list. An item holds the words in its `text`, and those that `holds` grants it.
 */
export class Listing {
  address = new Address("");
  #items = null;
  #page = 1;
  #options;
  #search;
  #position = el("span", { className: "position", role: "status" });
  #previous = this.#turner("Previous", -1);
  #next = this.#turner("Next", 1);

  constructor(options) {
    this.#options = options;
    this.#search = searchBox(options.label);
    this.bar = el("div", { className: "bar" }, this.#search, options.controls, this.#position, this.#previous, this.#next);
  }

  show(address, items = this.#items) {
    this.address = address;
    write(this.#search, address.get("search"));
    if (items) this.set(items);
  }

  set(items) {
    this.#items = items;
    const { size, text, holds, draw } = this.#options;
    const words = wordsOf(this.address);
    const found = items.filter((item) => words.every((word) => holds?.(item, word) || text(item).toLowerCase().includes(word)));
    this.#page = Math.max(1, Math.min(parseInt(this.address.get("page")) || 1, Math.ceil(found.length / size)));
    const [start, end] = [(this.#page - 1) * size, Math.min(found.length, this.#page * size)];
    fill(this.#position, end ? `${number(start + 1)}–${number(end)} of ${number(found.length)}` : "none");
    // A button that is disabled in earnest loses the focus.
    this.#previous.ariaDisabled = start === 0;
    this.#next.ariaDisabled = end === found.length;
    draw(found.slice(start, end), items.length);
  }

  #turner(label, step) {
    const onclick = ({ target }) => {
      const page = this.#page + step;
      if (target.ariaDisabled !== "true") go(this.address.with({ page: page > 1 && page }));
    };
    return el("button", { onclick }, label);
  }
}
