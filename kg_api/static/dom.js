// DOM construction. Strings become text nodes, never markup.

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} selector
 * @returns {T}
 */
export const getElement = (selector) => /** @type {T} */ (document.querySelector(selector));

/**
 * A function in `attributes` is an event listener. A tag that starts with `svg:` is in SVG.
 * @param {string} tag
 * @param {Record<string, string | number | ((event: Event) => void)> | null} attributes
 * @param {Child[]} children
 */
export function createElement(tag, attributes, ...children) {
  const element = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, String(value));
  }
  setChildren(element, children);
  return /** @type {HTMLElement} */ (element);
}

/** Nested arrays are flattened; booleans, null and undefined are skipped. @param {Element} element @param {Child[]} children */
export function setChildren(element, ...children) {
  element.replaceChildren(...flattenChildren(children));
}

/** @param {Child} child @returns {(Node | string)[]} */
function flattenChildren(child) {
  if (Array.isArray(child)) return child.flatMap(flattenChildren);
  if (child === null || child === undefined || typeof child === "boolean") return [];
  return [typeof child === "number" ? String(child) : child];
}

/** @param {string} value */
export const createOption = (value, label = value) => createElement("option", { value }, label);

/** @param {Child[]} children */
export const createNote = (...children) => createElement("p", { class: "muted" }, children);

/** Return a server's message with each span in backticks as code. @param {string} message */
export const createMessage = (message) =>
  message
    .split(/`([^`]+)`/)
    .map((text, index) => (index % 2 ? createElement("code", null, text) : text));

/** @param {string} label @param {() => void} click */
export const createButton = (label, click) =>
  createElement("button", { type: "button", click }, label);

/** Return a labelled progress bar, which is indeterminate until `setShare`. @param {string} label */
export function createProgress(label) {
  const [text, bar] = [createElement("span", null, `${label}…`), createElement("progress", null)];
  return {
    element: createElement("label", { class: "progress" }, text, bar),
    /** @param {string} newLabel */
    setLabel(newLabel) {
      // A screen reader announces every write to a status region.
      if (text.textContent !== `${newLabel}…`) text.textContent = `${newLabel}…`;
    },
    /** @param {number} share */
    setShare: (share) => bar.setAttribute("value", String(share)),
  };
}

/** Return a city's name as the header's list has it. @param {string} city */
export function getCityName(city) {
  const options = [...getElement("#city").querySelectorAll("option")];
  return options.find((option) => option.value === city.toLowerCase())?.textContent ?? city;
}

/** @param {string} summary @param {string[]} items */
export const createDisclosure = (summary, items) =>
  createElement(
    "details",
    null,
    createElement("summary", null, summary),
    createElement(
      "ul",
      null,
      items.map((text) => createElement("li", null, text)),
    ),
  );

/** @param {Child[]} headers @param {Child[][]} rows */
export function createTable(headers, rows) {
  const headerCells = headers.map((header) => createElement("th", { scope: "col" }, header));
  const bodyRows = rows.map((row) =>
    createElement(
      "tr",
      null,
      row.map((cell) => createElement("td", null, cell)),
    ),
  );
  const table = createElement("table", null, createElement("tr", null, headerCells), bodyRows);
  return createElement("div", { class: "scroll", tabindex: 0 }, table);
}

/**
 * @param {{id: string, label: Child, title: string, value: string, notes: Child[], click: () => void}[]} rows
 */
export function createRankedList(rows) {
  const items = rows.map(({ id, label, title, value, notes, click }) =>
    createElement(
      "li",
      null,
      createElement(
        "button",
        { type: "button", click, "data-id": id },
        createElement("span", { class: "muted" }, label),
        createElement("b", null, title),
        createElement("span", null, value),
        notes.filter(Boolean).map((note) => createElement("small", null, note)),
      ),
    ),
  );
  return createElement("ol", { class: "ranked" }, items);
}

/**
 * Set `aria-current` on the element of `selector` for which `isCurrent` holds, and on no other.
 * @param {string} selector @param {(data: DOMStringMap) => boolean} isCurrent
 */
export function markCurrent(selector, isCurrent) {
  for (const element of document.querySelectorAll(selector)) {
    if (isCurrent(/** @type {HTMLElement} */ (element).dataset))
      element.setAttribute("aria-current", "true");
    else element.removeAttribute("aria-current");
  }
}
