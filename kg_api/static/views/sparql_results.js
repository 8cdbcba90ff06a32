// A query's results as a table, with IRIs as links and geometries on the map.

import { sendRequest } from "../api.js";
import { createElement, createNote, createTable, getElement } from "../dom.js";
import { createDownloadLinks } from "../downloads.js";
import { formatNumber } from "../format.js";
import { parseWkt } from "../geometry.js";
import * as map from "../map.js";
import { COLOURS } from "../map_style.js";

const MAX_ROWS = 1000;
const MAX_WKT_CHARACTERS = 80;
const BASE_IRI = "https://w3id.org/sitekg/";
const WKT_DATATYPE = "http://www.opengis.net/ont/geosparql#wktLiteral";

/** @param {State} state @param {string} query @param {AbortSignal} signal */
export async function loadResults(state, query, signal) {
  const body = new URLSearchParams({ query, ...(state.as_of && { "as-of": state.as_of }) });
  const response = await sendRequest("sparql", signal, { method: "POST", body });
  if (!response.headers.get("content-type")?.includes("sparql-results+json")) {
    return createElement("pre", { class: "scroll", tabindex: 0 }, await response.text());
  }
  /** @type {SparqlResults} */
  const { head, results, boolean } = await response.json();
  signal.throwIfAborted();
  if (!results) return createElement("p", null, String(boolean));
  const terms = results.bindings.flatMap((binding) => Object.values(binding));
  const geometries = terms
    .map((term) => (term.datatype === WKT_DATATYPE ? parseWkt(term.value) : null))
    .filter(Boolean);
  if (geometries.length) {
    getElement("#stage").hidden = false;
    await map.loadCity(state, signal);
    map.setGeometries("shapes", geometries);
    map.setLegend([
      [COLOURS.shape, `${formatNumber(geometries.length)} geometries in the results`],
    ]);
    map.fitGeometries(geometries);
  }
  const rows = results.bindings
    .slice(0, MAX_ROWS)
    .map((binding) => head.vars.map((name) => renderTerm(binding[name])));
  const options = { method: "POST", body, headers: { Accept: "text/csv" } };
  return [
    createNote(`${formatNumber(rows.length)} of ${formatNumber(results.bindings.length)} rows`),
    createDownloadLinks(
      ["query results"],
      [{ label: "CSV", url: "sparql", suffix: ".csv", options }],
    ),
    createTable(head.vars, rows),
  ];
}

/** @param {RdfTerm | undefined} term */
function renderTerm(term) {
  if (term?.type === "uri" && /^https?:\/\//.test(term.value)) {
    const href = term.value.startsWith(BASE_IRI)
      ? `./${term.value.slice(BASE_IRI.length)}`
      : term.value;
    return createElement("a", { href, target: "_blank", rel: "noreferrer" }, term.value);
  }
  if (term?.datatype === WKT_DATATYPE && term.value.length > MAX_WKT_CHARACTERS) {
    return createElement(
      "details",
      null,
      createElement("summary", null, `${term.value.slice(0, 30)}…`),
      term.value,
    );
  }
  return term?.type === "triple" ? JSON.stringify(term.value) : term?.value;
}
