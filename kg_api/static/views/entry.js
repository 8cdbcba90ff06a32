// The brands that are most likely to enter the city, and each city's largest brands.

import { ApiError, buildUrl, getCityJson, getCityPath, getJson } from "../api.js";
import {
  createElement,
  createNote,
  createOption,
  createTable,
  getCityName,
  getElement,
  setChildren,
} from "../dom.js";
import { createCsvFile, createDownloadLinks } from "../downloads.js";
import { formatNumber, formatPercent } from "../format.js";
import { Loader } from "../loader.js";
import { navigate } from "../state.js";

const entrantsLoader = new Loader(getElement("#entrants"));
const sharesLoader = new Loader(getElement("#shares"));
/** @type {HTMLSelectElement} */
const categorySelect = getElement("#shares-category");

/** @param {State} state */
export function render(state) {
  entrantsLoader.load(state.city, async (signal) => [
    createElement("h2", null, `Brands most likely to enter ${getCityName(state.city)}`),
    await loadEntrants(state, signal),
  ]);
  sharesLoader.load(state.shares_of ?? "", (signal) => loadShares(state, signal));
}

export function reset() {
  entrantsLoader.reset();
  sharesLoader.reset();
}

/** @param {State} state @param {AbortSignal} signal */
async function loadEntrants({ city }, signal) {
  /** @type {EntryForecast} */
  let forecast;
  try {
    forecast = await getJson(getCityPath(city, "entrants"), {}, signal);
  } catch (error) {
    // A store of one city has no entrants, and a retry cannot change that.
    if (error instanceof ApiError && error.status === 400)
      return createElement("p", null, error.message);
    throw error;
  }
  const records = forecast.entrants.map(
    ({ rank, brand, category, score, sites_elsewhere, regions }) => ({
      rank,
      brand,
      category,
      score,
      sites_elsewhere: Object.entries(sites_elsewhere).map(
        ([id, count]) => `${getCityName(id)} ${count}`,
      ),
      regions,
    }),
  );
  return [
    forecast.recall !== null &&
      createNote(
        `With ${forecast.hidden_brands} brands that did enter hidden, ${formatPercent(forecast.recall)} come back in the top 50. `,
        `Ranking the most widespread first finds ${formatPercent(forecast.most_widespread_recall)}.`,
      ),
    records.length > 0 && createDownloadLinks([city, "entrants"], [createCsvFile(records)]),
    createTable(
      ["Rank", "Brand", "Category", "Score", "Sites elsewhere", "Where it would open"],
      records.map((entrant) => [
        entrant.rank,
        createElement("a", { href: buildUrl("", { city, brand: entrant.brand }) }, entrant.brand),
        entrant.category,
        entrant.score.toFixed(2),
        entrant.sites_elsewhere.join(", "),
        entrant.regions.join("; "),
      ]),
    ),
  ];
}

/** @param {State} state @param {AbortSignal} signal */
async function loadShares(state, signal) {
  const sharesLoad = getJson("v1/shares", { category: state.shares_of }, signal);
  const optionsLoad = getCityJson(state, "statistics", {}, signal).then(
    (/** @type {Statistics} */ { categories }) => {
      const names = new Set(state.shares_of ? [...categories, state.shares_of] : categories);
      setChildren(
        categorySelect,
        createOption("", "All food and beverage"),
        [...names].map((name) => createOption(name)),
      );
      categorySelect.value = state.shares_of ?? "";
    },
  );
  /** @type {[BrandShare[], unknown]} */
  const [shares] = await Promise.all([sharesLoad, optionsLoad]);
  const tables = [...new Set(shares.map((share) => share.city))].map((city) =>
    createTable(
      [getCityName(city), "Sites", "Share"],
      shares
        .filter((share) => share.city === city)
        .map((share) => [
          share.brand,
          formatNumber(share.sites),
          formatPercent(share.percent / 100, 1),
        ]),
    ),
  );
  const nameParts = ["brand shares", state.shares_of ?? "food and beverage"];
  return [
    shares.length > 0 &&
      createDownloadLinks(nameParts, [createCsvFile(shares.map((share) => ({ ...share })))]),
    createElement("div", { class: "columns" }, tables),
  ];
}

categorySelect.addEventListener("change", () => navigate({ shares_of: categorySelect.value }));
