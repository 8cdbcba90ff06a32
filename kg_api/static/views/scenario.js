// The effect of opening, closing and relocating stores. Each state key holds one change per line.

import { ApiError, buildUrl, getCityJson, getCityPath } from "../api.js";
import { keepCamera } from "../detail_panel.js";
import {
  createButton,
  createDisclosure,
  createElement,
  createMessage,
  createNote,
  createTable,
  getElement,
} from "../dom.js";
import { createDownloadLinks } from "../downloads.js";
import { formatNumber, formatPercent } from "../format.js";
import { Loader } from "../loader.js";
import * as map from "../map.js";
import { getTargetParameters } from "../ranking_request.js";
import { getState, navigate, pickKeys } from "../state.js";

const SCENARIO_KEYS = ["open", "close", "relocate"];

const MAX_EXISTING_STORES = 5;
const MIN_CHANGE_SHARE = 0.005;
/** @type {Record<string, string>} */
const STATUS_SYMBOLS = { opened: "+", relocated: "→", closed: "×" };

const container = getElement("#scenario");
const header = getElement("#scenario-header");
const loader = new Loader(getElement("#scenario-result"));
/** The changes of the last scenario that the server accepted. @type {Partial<State>} */
let acceptedChanges = {};

/** @param {State} state */
export function render(state) {
  if (!SCENARIO_KEYS.some((key) => state[key])) return reset();
  const parameters = {
    ...getTargetParameters(state),
    model: undefined,
    ...Object.fromEntries(SCENARIO_KEYS.map((key) => [key, listChanges(key)])),
  };
  container.hidden = false;
  loader.load(parameters, (signal) =>
    loadScenario(state, parameters, signal).catch(renderRejection),
  );
}

export function reset() {
  acceptedChanges = {};
  container.hidden = true;
  loader.reset();
  map.setPins("scenario", []);
}

/** @param {Site} site */
export const openStore = ({ lon, lat }) =>
  applyChanges({ open: [...listChanges("open"), formatCoordinates([lon, lat])].join("\n") });

/** @param {string} poi */
export const closeStore = (poi) => replaceStoreChange(poi, "close", `poi:${poi}`);

/** @param {string} poi @param {LonLat} point */
export const relocateStore = (poi, point) =>
  replaceStoreChange(poi, "relocate", `poi:${poi}=${formatCoordinates(point)}`);

/** @param {string} key */
const listChanges = (key) => getState()[key]?.split("\n") ?? [];

/** @param {LonLat} point */
const formatCoordinates = ([lon, lat]) => `${lat.toFixed(5)},${lon.toFixed(5)}`;

/** Remove any change to the store `poi`, then add `change` under `key`. @param {string} poi @param {string} [key] @param {string} [change] */
function replaceStoreChange(poi, key, change = "") {
  /** @param {string} name */
  const updateChanges = (name) => {
    const others = listChanges(name).filter(
      (line) => line !== `poi:${poi}` && !line.startsWith(`poi:${poi}=`),
    );
    return (name === key ? [...others, change] : others).join("\n");
  };
  applyChanges({ close: updateChanges("close"), relocate: updateChanges("relocate") });
}

/** Move an opened store to `point`, or remove it without one. @param {StoreChange} store @param {LonLat} [point] */
function replaceOpening({ lon, lat }, point) {
  const lines = listChanges("open");
  const index = lines.findIndex(
    (line) => String(line.split(",", 2).map(Number)) === String([lat, lon]),
  );
  if (index >= 0) lines.splice(index, 1, ...(point ? [formatCoordinates(point)] : []));
  applyChanges({ open: lines.join("\n") });
}

/** The map stays on the changed store, where its pin can be dragged. @param {Partial<State>} changes */
function applyChanges(changes) {
  keepCamera();
  navigate(changes);
  header.focus();
}

/** Offer to undo a change that the server rejected, or rethrow `error`. @param {unknown} error */
function renderRejection(error) {
  const isRejected = error instanceof ApiError && error.status === 400;
  if (!isRejected || !Object.keys(acceptedChanges).length) throw error;
  return createElement(
    "div",
    { class: "error", role: "alert" },
    createElement("p", null, createMessage(error.message)),
    createButton("Undo the last change", () => applyChanges(acceptedChanges)),
  );
}

/** @param {number} value */
const formatChange = (value) => `${value > 0 ? "+" : ""}${formatNumber(value)}`;

/** @param {State} state @param {QueryParameters} parameters @param {AbortSignal} signal */
async function loadScenario(state, parameters, signal) {
  map.setPins("scenario", []);
  header.scrollIntoView({ block: "nearest" });
  /** @type {Scenario} */
  const scenario = await getCityJson(state, "scenario", parameters, signal);
  acceptedChanges = pickKeys(state, SCENARIO_KEYS);
  const changedStores = scenario.stores.filter((store) => store.status !== "existing");
  const affectedStores = scenario.stores.filter(
    (store) => store.status === "existing" && Math.abs(store.change_share ?? 0) >= MIN_CHANGE_SHARE,
  );
  map.setPins("scenario", changedStores.map(createPin));
  const url = buildUrl(getCityPath(state.city, "scenario"), { ...parameters, format: "geojson" });
  return [
    createElement(
      "p",
      null,
      createElement("b", null, `Net demand: ${formatChange(scenario.net_change)}`),
      scenario.demand_before > 0 && `, on ${formatNumber(scenario.demand_before)} today`,
      scenario.net_sales_change !== null &&
        `, or about ${formatChange(scenario.net_sales_change)} in sales`,
      `. Your other stores ${formatChange(scenario.existing_change)}, competitors ${formatChange(scenario.competitor_change)}.`,
    ),
    createTable(
      ["Store", "Demand", "Action"],
      [...changedStores, ...affectedStores.slice(0, MAX_EXISTING_STORES)].map(createRow),
    ),
    [
      `Demand is counted in ${scenario.demand_unit}.`,
      ...scenario.notes,
      "Drag a green pin to move its store.",
    ].map((text) => createNote(text)),
    createDownloadLinks(
      [scenario.brand, state.city, "scenario"],
      [{ label: "Every store, as GeoJSON", url, suffix: ".geojson" }],
    ),
    createDisclosure("What the scenario assumes", scenario.assumptions),
  ];
}

/** @param {StoreChange} store @returns {import("../map_markers.js").Pin} */
function createPin(store) {
  const { poi, status } = store;
  /** @param {LonLat} point */
  const drag = (point) => (poi ? relocateStore(poi, point) : replaceOpening(store, point));
  const click = () => header.scrollIntoView({ block: "nearest" });
  return {
    label: STATUS_SYMBOLS[status],
    title: `${store.name}: ${status}`,
    point: [store.lon, store.lat],
    click,
    drag,
  };
}

/** @param {StoreChange} store */
function createRow(store) {
  const { poi, status, change_share: share } = store;
  const undo = () => (poi ? replaceStoreChange(poi) : replaceOpening(store));
  return [
    [
      poi ? store.name : "New store",
      createElement("small", null, [store.region, status].filter(Boolean).join(", ")),
    ],
    [
      formatChange(store.change),
      share !== null &&
        createElement("small", null, `${share > 0 ? "+" : ""}${formatPercent(share)}`),
    ],
    status === "existing" && poi
      ? createButton("Close it", () => closeStore(poi))
      : createButton("Undo", undo),
  ];
}

getElement("#clear-scenario").addEventListener("click", () =>
  navigate({ open: "", close: "", relocate: "" }),
);
