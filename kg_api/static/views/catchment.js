// A point's catchment: its outline on the map, what it contains, and the own stores in it.

import { buildUrl, getCityJson, getCityPath } from "../api.js";
import { createButton, createElement, createNote, createOption, createTable } from "../dom.js";
import { createDownloadLinks } from "../downloads.js";
import { formatNumber, formatPoint } from "../format.js";
import { createNestedLoader } from "../loader.js";
import * as map from "../map.js";
import { getTargetParameters } from "../ranking_request.js";
import { getState, replaceState } from "../state.js";
import { closeStore, relocateStore } from "./scenario.js";

const MAX_LISTED_STORES = 3;
const DEFAULT_REACH = "walk-10";
/** The choices of `state.reach`. @type {Record<string, QueryParameters & {label: string}>} */
const REACHES = {
  "walk-5": { label: "5-minute walk", mode: "walk", minutes: 5 },
  "walk-10": { label: "10-minute walk", mode: "walk", minutes: 10 },
  "walk-15": { label: "15-minute walk", mode: "walk", minutes: 15 },
  "drive-5": { label: "5-minute drive", mode: "drive", minutes: 5 },
  "drive-10": { label: "10-minute drive", mode: "drive", minutes: 10 },
  "radius-500": { label: "500 m radius", mode: "radius", metres: 500 },
  "radius-1000": { label: "1 km radius", mode: "radius", metres: 1000 },
};

/** @param {State} state @param {Site} site @param {AbortSignal} parentSignal */
export function createCatchmentSection(state, site, parentSignal) {
  const { element, loader } = createNestedLoader(parentSignal);
  const options = Object.entries(REACHES).map(([value, { label }]) => createOption(value, label));
  const select = /** @type {HTMLSelectElement} */ (
    createElement("select", { "aria-label": "Catchment" }, options)
  );
  const { reach = "" } = getState();
  select.value = Object.hasOwn(REACHES, reach) ? reach : DEFAULT_REACH;
  const load = () =>
    loader.load(select.value, (signal) => loadCatchment(state, site, select.value, signal));
  select.addEventListener("change", () => {
    replaceState({ reach: select.value });
    load();
  });
  load();
  return [createElement("h3", null, "Catchment"), select, element];
}

/** @param {State} state @param {Site} site @param {string} reach @param {AbortSignal} signal */
async function loadCatchment(state, site, reach, signal) {
  map.setFeatures("catchment", []);
  const { label: _, ...limit } = REACHES[reach];
  const { category, competitor } = getTargetParameters(state);
  // A concept that is like a brand has that brand's competitors, but none of its stores.
  const brand = state.like ?? state.brand;
  const parameters = { ...limit, at: `${site.lat},${site.lon}`, brand, category, competitor };
  /** @type {Catchment} */
  const catchment = await getCityJson(state, "catchment", parameters, signal);
  map.setGeometries("catchment", [catchment.geometry]);
  map.fitGeometries([catchment.geometry]);
  const ownStores = state.like ? [] : catchment.own_stores;
  const counts = {
    "Area, km²": catchment.area_km2,
    Places: catchment.pois,
    Competitors: catchment.competitors.length + catchment.own_stores.length - ownStores.length,
    "Your stores": ownStores.length,
  };
  const rows = [...Object.entries(counts), ...Object.entries(catchment.measures)].map(
    ([name, value]) => [name, value === null ? "no data" : formatNumber(value)],
  );
  const url = buildUrl(getCityPath(state.city, "catchment"), {
    ...parameters,
    as_of: state.as_of,
    format: "geojson",
  });
  return [
    createTable(["Measure", "Value"], rows),
    createDownloadLinks(
      [state.city, "catchment", reach, formatPoint([site.lon, site.lat])],
      [{ label: "Catchment as GeoJSON", url, suffix: ".geojson" }],
    ),
    catchment.notes.map((text) => createNote(text)),
    ownStores.slice(0, MAX_LISTED_STORES).map(({ name, poi, metres }) => [
      createElement("p", null, `${name}, ${formatNumber(metres)} m away`),
      createElement(
        "p",
        { class: "buttons" },
        createButton("Close it", () => closeStore(poi)),
        createButton(metres > 1 ? "Move it here" : "Move it", () =>
          relocateStore(poi, [site.lon, site.lat]),
        ),
      ),
    ]),
  ];
}
