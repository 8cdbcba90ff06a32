// Asynchronous content with a loading state, and an error state that offers a retry.

import { RequestSeries } from "./api.js";
import { createElement, createMessage, setChildren } from "./dom.js";

export class Loader {
  #requests = new RequestSeries();
  #container;
  /** @type {string | undefined} */
  #key;

  /** @param {HTMLElement} container */
  constructor(container) {
    this.#container = container;
  }

  /**
   * Replace the content with the result of `render`, unless `inputs` equal the previous call's.
   * The previous content is removed and its requests are aborted at once.
   * @param {unknown} inputs @param {(signal: AbortSignal) => Promise<Child>} render
   * @param {Child} placeholder What is shown meanwhile.
   */
  async load(inputs, render, placeholder = "Loading…") {
    const key = JSON.stringify(inputs);
    if (key === this.#key) return;
    this.#key = key;
    const signal = this.#requests.createSignal();
    const attributes = { class: "loading", role: "status" };
    setChildren(this.#container, createElement("p", attributes, placeholder));
    try {
      const content = await render(signal);
      if (!signal.aborted) setChildren(this.#container, content);
    } catch (error) {
      if (signal.aborted) return;
      this.reset();
      const retry = () => this.load(inputs, render, placeholder);
      setChildren(this.#container, renderError(error, retry));
    }
  }

  /** Abort any request and remove the content. */
  reset() {
    this.#requests.createSignal();
    this.#key = undefined;
    setChildren(this.#container);
  }
}

/** @param {unknown} error @param {() => void} retry */
export function renderError(error, retry) {
  return createElement(
    "div",
    { class: "error", role: "alert" },
    createElement("p", null, createMessage(error instanceof Error ? error.message : String(error))),
    createElement("button", { type: "button", click: retry }, "Retry"),
  );
}

/** Return an element that loads on its own, until `parentSignal` aborts. @param {AbortSignal} parentSignal */
export function createNestedLoader(parentSignal) {
  const element = createElement("div", null);
  const loader = new Loader(element);
  parentSignal.addEventListener("abort", () => loader.reset());
  return { element, loader };
}
