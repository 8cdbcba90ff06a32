// Brand and category suggestions for a text field's datalist.

import { getCityJson, getJson, RequestSeries } from "./api.js";
import { createOption, setChildren } from "./dom.js";
import { getState } from "./state.js";

const MAX_BRANDS = 12;

const requests = new RequestSeries();

/**
 * Fill `datalist` with the names that match `q`. A failed request leaves it empty.
 * @param {HTMLElement} datalist @param {string} kind `category`, or anything else for brands.
 * @param {string} q
 */
export async function updateSuggestions(datalist, kind, q) {
  const signal = requests.createSignal();
  /** @type {Promise<string[]>} */
  const request =
    kind === "category"
      ? getJson("v1/categories", { q }, signal)
      : getCityJson(getState(), "brands", { q, limit: MAX_BRANDS }, signal).then(
          (/** @type {Page<BrandSummary>} */ page) => page.items.map((item) => item.brand),
        );
  const names = await request.catch(() => []);
  if (signal.aborted) return;
  // A browser lists only the options whose value or label contains the typed text.
  setChildren(
    datalist,
    names.map((name) =>
      createOption(name, name.toLowerCase().includes(q.toLowerCase()) ? name : `matches ${q}`),
    ),
  );
}
