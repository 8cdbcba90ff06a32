// Forecasts of the column `state.target` of the brand's store list.

import { buildUrl, getCityPath, sendJson } from "../api.js";
import { createElement } from "../dom.js";
import { formatNumber } from "../format.js";

/** @param {State} state @param {Site[]} sites @param {AbortSignal} signal @returns {Promise<Forecast>} */
export async function requestForecast(
  { city, brand, like, category, target, as_of },
  sites,
  signal,
) {
  if (like || category) throw new Error("A forecast needs a brand with a store list.");
  const url = buildUrl(getCityPath(city, "forecast"), { brand, target, as_of });
  return sendJson(url, { sites: sites.map(({ name, lon, lat }) => ({ name, lon, lat })) }, signal);
}

/** @param {Forecast["sites"][number] | undefined} site */
export function formatInterval(site) {
  if (!site?.forecast) return "None";
  return [
    createElement("b", null, formatNumber(site.forecast)),
    " ",
    createElement(
      "small",
      null,
      `80% interval ${formatNumber(site.low)} to ${formatNumber(site.high)}`,
    ),
  ];
}
