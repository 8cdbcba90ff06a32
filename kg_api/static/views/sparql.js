// The SPARQL view. Results are shown only beside the query that produced them.

import { getCityJson, getJson } from "../api.js";
import { createElement, createOption, getElement } from "../dom.js";
import { Loader } from "../loader.js";
import * as map from "../map.js";
import { getState, replaceState } from "../state.js";
import { createEditor } from "./sparql_editor.js";
import { loadResults } from "./sparql_results.js";

/** Browsers limit the rate of `history.replaceState`. */
const SAVE_DELAY_MS = 400;

const examplesLoader = new Loader(getElement("#examples"));
const resultsLoader = new Loader(getElement("#answer"));
/** @type {Promise<import("./sparql_editor.js").Editor> | undefined} */
let editorLoad;
/** @type {import("./sparql_editor.js").Editor | undefined} */
let editor;
/** The last `state.query` that the editor has received or produced. @type {string | undefined} */
let savedQuery;
let saveTimer = 0;

/** @param {State} state */
export function render(state) {
  editorLoad ??= createEditor({ onEdit: handleEdit, onRun: runQuery });
  editorLoad.then((loadedEditor) => {
    editor = loadedEditor;
    const { query } = getState();
    if (query && query !== savedQuery) setQuery(query);
  });
  examplesLoader.load(state.brand ?? "", (signal) => loadExamples(state, signal));
}

export function reset() {
  examplesLoader.reset();
  clearResults();
}

/** @param {State} state @param {AbortSignal} signal */
async function loadExamples(state, signal) {
  /** @type {Page<BrandSummary>} */
  const { items } = await getCityJson(state, "brands", { q: state.brand, limit: 1 }, signal);
  /** @type {{title: string, query: string}[]} */
  const examples = await getJson("v1/examples", { brand: items[0]?.brand }, signal);
  await editorLoad;
  const select = /** @type {HTMLSelectElement} */ (
    createElement(
      "select",
      { id: "example" },
      createOption("", "Choose one"),
      examples.map(({ title }) => createOption(title)),
    )
  );
  select.addEventListener("change", () => {
    if (!select.selectedIndex) return;
    setQuery(examples[select.selectedIndex - 1].query);
    saveQuery();
  });
  if (!signal.aborted && !editor?.getQuery()) setQuery(examples[0].query);
  select.selectedIndex = 1 + examples.findIndex(({ query }) => query === editor?.getQuery());
  return createElement("label", null, "Example ", select);
}

/** @param {string} query */
function setQuery(query) {
  savedQuery = query;
  editor?.setQuery(query);
  clearResults();
}

function saveQuery() {
  clearTimeout(saveTimer);
  savedQuery = editor?.getQuery();
  replaceState({ query: savedQuery, tab: getState().tab ?? "map" });
}

function handleEdit() {
  clearResults();
  /** @type {HTMLSelectElement | null} */
  const select = document.querySelector("#example");
  if (select) select.selectedIndex = 0;
  clearTimeout(saveTimer);
  saveTimer = setTimeout(saveQuery, SAVE_DELAY_MS);
}

function clearResults() {
  resultsLoader.reset();
  if (getElement("#stage").hidden) return;
  map.clearOverlays();
  getElement("#stage").hidden = true;
}

function runQuery() {
  saveQuery();
  clearResults();
  const query = editor?.getQuery() ?? "";
  resultsLoader.load(query, (signal) => loadResults(getState(), query, signal), "Running…");
}
