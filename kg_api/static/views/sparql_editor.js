// The query editor: Yasgui if the server has it, or else a text area.

import { createElement, getElement, setChildren } from "../dom.js";

/**
 * @typedef {{getQuery: () => string, setQuery: (query: string) => void}} Editor
 * @typedef {{onEdit: () => void, onRun: () => void}} EditorListeners
 */

/** @param {EditorListeners} listeners @returns {Promise<Editor>} */
export async function createEditor(listeners) {
  const hasYasgui = await loadAsset("script", { src: "vendor/yasgui.min.js" });
  // The editor measures itself as it starts, so its styles must load first.
  if (hasYasgui) await loadAsset("link", { rel: "stylesheet", href: "vendor/yasgui.min.css" });
  getElement("#editor").hidden = false;
  return hasYasgui ? createYasguiEditor(listeners) : createPlainEditor(listeners);
}

/** Return whether the asset loaded. @param {string} tag @param {Record<string, string>} attributes @returns {Promise<boolean>} */
const loadAsset = (tag, attributes) =>
  new Promise((resolve) => {
    document.head.append(
      createElement(tag, { ...attributes, load: () => resolve(true), error: () => resolve(false) }),
    );
  });

/** @param {EditorListeners} listeners @returns {Editor} */
function createPlainEditor({ onEdit, onRun }) {
  /** @type {HTMLTextAreaElement} */
  const textArea = getElement("#query");
  textArea.addEventListener("input", onEdit);
  textArea.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) onRun();
  });
  getElement("#run").addEventListener("click", onRun);
  return {
    getQuery: () => textArea.value,
    setQuery: (query) => {
      textArea.value = query;
    },
  };
}

/** Only Yasgui's editor is used, so that queries go through the page's own client. @param {EditorListeners} listeners @returns {Editor} */
function createYasguiEditor({ onEdit, onRun }) {
  const container = getElement("#editor");
  setChildren(container);
  // The other completers send requests to outside servers.
  Yasgui.Yasqe.defaults.autocompleters = ["variables"];
  const yasqe = new Yasgui.Yasqe(container, {
    value: "",
    persistenceId: null,
    consumeShareLink: null,
    createShareableLink: () =>
      `${location.href.split("#")[0]}#${new URLSearchParams({ query: yasqe.getValue() })}`,
    requestConfig: { endpoint: new URL("sparql", location.href).href },
  });
  yasqe.query = async () => onRun();
  yasqe.addKeyMap({ "Ctrl-Enter": onRun, "Cmd-Enter": onRun });
  yasqe.getInputField().setAttribute("aria-label", "SPARQL query");
  yasqe.on("change", (/** @type {unknown} */ _, /** @type {{origin: string}} */ change) => {
    if (change.origin !== "setValue") onEdit();
  });
  return { getQuery: () => yasqe.getValue(), setQuery: (query) => yasqe.setValue(query) };
}
