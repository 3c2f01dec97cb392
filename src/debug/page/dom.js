// Makes elements, and redraws them in place. A string only ever becomes a text node, so no name can be taken for markup.

// Past this many comparisons, the children of one element are paired by position.
const MOST_COMPARISONS = 2_000_000;

/** Children are nodes, strings and arrays of them. Null, undefined and false are left out. */
export function el(tag, { data, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.dataset, data);
  for (const child of nodesOf(children)) element.append(child);
  return element;
}

/**
 * Makes an element show these children, and keeps the reader's selection, focus and scroll. Nodes that are there already
 * stay and take over the attributes of the new ones, but no handler, so only links and text belong here. `data-id` says
 * which nodes are the same; without it, their text does.
 */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  const marks = scrollY > 0 ? landmarks(element) : [];
  update(element, nodesOf(children));
  const shifts = marks.filter(([mark]) => mark.isConnected).map(([mark, top]) => mark.getBoundingClientRect().top - top);
  const median = shifts.sort((a, b) => a - b)[shifts.length >> 1];
  if (median) scrollBy(0, median);
  if (focused && !focused.isConnected) withId(element, focused.dataset.id)?.focus({ preventScroll: true });
  return element;
}

export const withId = (element, id) => (id ? element.querySelector(`[data-id="${CSS.escape(id)}"]`) : null);

function nodesOf(children) {
  const present = children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
  return present.map((child) => (child instanceof Node ? child : new Text(child)));
}

/** The rows and boxes that are in view, each with its distance from the window's top. */
function landmarks(element) {
  const all = [...element.querySelectorAll("[data-id], tbody tr")].map((mark) => [mark, mark.getBoundingClientRect()]);
  return all.filter(([, box]) => box.bottom > 0 && box.top < innerHeight).map(([mark, box]) => [mark, box.top]);
}

/** No node is ever moved, since that would end its selection and its focus. */
function update(parent, wanted) {
  const present = [...parent.childNodes];
  let [from, wantedFrom] = [0, 0];
  for (const [to, wantedTo] of [...common(present.map(identity), wanted.map(identity)), [present.length, wanted.length]]) {
    const spare = present.slice(from, to).reverse();
    for (const node of wanted.slice(wantedFrom, wantedTo)) {
      const index = spare.findLastIndex((old) => canBecome(old, node));
      if (index < 0) {
        parent.insertBefore(node, spare.at(-1) ?? present[to] ?? null);
        continue;
      }
      const [old, ...passed] = spare.splice(index);
      passed.forEach((own) => own.remove());
      become(old, node);
    }
    spare.forEach((own) => own.remove());
    if (to < present.length) become(present[to], wanted[wantedTo]);
    [from, wantedFrom] = [to + 1, wantedTo + 1];
  }
}

const identity = (node) => `${node.nodeName} ${node.dataset?.id ?? node.textContent}`;

const canBecome = (old, node) => old.nodeName === node.nodeName && old.dataset?.id === node.dataset?.id;

function become(old, node) {
  if (old.isEqualNode(node)) return;
  if (old instanceof Text) return void (old.data = node.data);
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The content security policy refuses a style that is set as an attribute.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  update(old, [...node.childNodes]);
}

/** The positions, in each of two lists, of their longest common subsequence. */
function common(a, b) {
  let [start, endA, endB] = [0, a.length, b.length];
  const [pairs, last] = [[], []];
  while (start < endA && start < endB && a[start] === b[start]) pairs.push([start, start++]);
  while (start < endA && start < endB && a[endA - 1] === b[endB - 1]) last.push([--endA, --endB]);
  const [rows, columns] = [endA - start, endB - start];
  if (rows * columns <= MOST_COMPARISONS) {
    const lengths = Array.from({ length: rows + 1 }, () => new Uint16Array(columns + 1));
    for (let i = rows - 1; i >= 0; i--) {
      for (let j = columns - 1; j >= 0; j--) {
        const isSame = a[start + i] === b[start + j];
        lengths[i][j] = isSame ? lengths[i + 1][j + 1] + 1 : Math.max(lengths[i + 1][j], lengths[i][j + 1]);
      }
    }
    for (let [i, j] = [0, 0]; i < rows && j < columns; ) {
      if (a[start + i] === b[start + j]) pairs.push([start + i++, start + j++]);
      else if (lengths[i + 1][j] >= lengths[i][j + 1]) i++;
      else j++;
    }
  }
  return pairs.concat(last.reverse());
}
