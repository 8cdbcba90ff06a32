// Loads the cities, and renders the view that the state names.

import { getJson } from "./api.js";
import { closePanel } from "./detail_panel.js";
import { createOption, getElement, markCurrent, setChildren } from "./dom.js";
import { Loader } from "./loader.js";
import * as map from "./map.js";
import { getState, navigate, replaceState, subscribe } from "./state.js";
import * as centres from "./views/centres.js";
import * as datasets from "./views/datasets.js";
import * as entry from "./views/entry.js";
import * as ranking from "./views/ranking.js";
import * as sparql from "./views/sparql.js";
import * as statistics from "./views/statistics.js";

/** @type {Record<string, {render: (state: State) => void, reset: () => void}>} */
const VIEWS = { map: ranking, entry, centres, statistics, data: datasets, sparql };
/** The keys whose values mean nothing in another city. */
const CITY_KEYS = [
  "area",
  "where",
  "polygon",
  "sites",
  "open",
  "close",
  "relocate",
  "model",
  "as_of",
  "competitor",
];

/** @type {HTMLSelectElement} */
const citySelect = getElement("#city");
/** @type {CitySummary[]} */
let cities = [];
let activeTab = "";
let activeCity = "";

function renderPage() {
  const state = getState();
  if (!state.city) return replaceState({ city: cities[0].city });
  const tab = state.tab && Object.hasOwn(VIEWS, state.tab) ? state.tab : "map";
  const city = cities.find((summary) => summary.city === state.city.trim().toLowerCase());
  citySelect.value = city?.city ?? "";
  getElement("#credit").textContent = city?.credit ?? "";
  document.title = [state.brand ?? state.like ?? state.category, city?.name, "sitekg"]
    .filter(Boolean)
    .join(" · ");
  if (tab !== activeTab || state.city !== activeCity) {
    VIEWS[activeTab]?.reset();
    closePanel();
    map.clearOverlays();
    map.setClickHandler(() => {});
    [activeTab, activeCity] = [tab, state.city];
    for (const name of Object.keys(VIEWS)) getElement(`[data-view=${name}]`).hidden = name !== tab;
    getElement("#stage").hidden = !["map", "centres", "data"].includes(tab);
    markCurrent("[data-tab]", (data) => data.tab === tab);
  }
  VIEWS[tab].render(state);
}

/** @param {AbortSignal} signal */
async function loadCities(signal) {
  /** @type {Page<CitySummary>} */
  const page = await getJson("v1/cities", { limit: 1000 }, signal);
  cities = page.items;
}

new Loader(getElement("#startup")).load(null, async (signal) => {
  await loadCities(signal);
  if (!cities.length)
    throw new Error("The store is empty. Add a city with `sitekg import` or `sitekg build`.");
  setChildren(
    citySelect,
    cities.map(({ city, name }) => createOption(city, name)),
  );
  getElement("#startup").hidden = true;
  subscribe(renderPage);
  renderPage();
  return null;
});

// Every view and the credit depend on the city's datasets.
addEventListener("datasetschange", () => {
  activeCity = "";
  renderPage();
  loadCities(new AbortController().signal).then(renderPage, () => {});
});
citySelect.addEventListener("change", () =>
  navigate({ ...Object.fromEntries(CITY_KEYS.map((key) => [key, ""])), city: citySelect.value }),
);
for (const tab of Object.keys(VIEWS)) {
  getElement(`[data-tab=${tab}]`).addEventListener("click", () => navigate({ tab }));
}
