// Candidate sites, compared side by side.

import { ApiError, getCityJson } from "../api.js";
import {
  createButton,
  createDisclosure,
  createElement,
  createMessage,
  createNote,
  createTable,
  getElement,
} from "../dom.js";
import { createCsvFile, createDownloadLinks, createGeoJsonFile } from "../downloads.js";
import { formatNumber, formatRatio, formatScore } from "../format.js";
import { createFeature, createPoint } from "../geometry.js";
import { createNestedLoader, Loader } from "../loader.js";
import * as map from "../map.js";
import { getRankingParameters } from "../ranking_request.js";
import { formatSite, parseSites } from "../site_parser.js";
import { setSelection } from "../state.js";
import { formatInterval, requestForecast } from "./forecast.js";

const loader = new Loader(getElement("#candidates"));

/** @param {State} state @param {BrandMap} brandMap */
export function render(state, brandMap) {
  if (!state.sites?.trim()) return reset();
  loader.load([state.sites, state.target, getRankingParameters(state)], async (signal) => {
    map.setPins("site", []);
    const { sites, addressRows, errors } = parseSites(state.sites ?? "");
    const results = await Promise.all(addressRows.map((row) => locateAddress(state, row, signal)));
    for (const result of results) {
      if ("message" in result) errors.push(result);
      else sites.push(result);
    }
    errors.sort((a, b) => a.line - b.line);
    return [
      createElement("h2", null, "Candidate sites"),
      errors.length > 0 &&
        createElement(
          "div",
          { class: "error", role: "alert" },
          errors.map(({ line, message }) =>
            createElement("p", null, `Line ${line}: `, createMessage(message)),
          ),
        ),
      sites.length > 0 && (await loadComparison(state, sites, brandMap, signal)),
    ];
  });
}

export function reset() {
  loader.reset();
  map.setPins("site", []);
}

/**
 * Return the row's site, or its error. One request for all rows would fail at the first bad one.
 * @param {State} state @param {import("../site_parser.js").AddressRow} row @param {AbortSignal} signal
 * @returns {Promise<Site | import("../site_parser.js").RowError>}
 */
async function locateAddress(state, { line, name, address }, signal) {
  try {
    const parameters = { ...getRankingParameters(state), site: address };
    /** @type {SiteRanking} */
    const ranking = await getCityJson(state, "candidates", parameters, signal);
    const [site] = ranking.sites;
    return { name: name || site.name, lon: site.lon, lat: site.lat };
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 400)) throw error;
    return { line, message: error.message };
  }
}

/** @param {State} state @param {Site[]} sites @param {BrandMap} brandMap @param {AbortSignal} signal */
async function loadComparison(state, sites, brandMap, signal) {
  const parameters = { ...getRankingParameters(state), site: sites.map(formatSite) };
  /** @type {SiteRanking} */
  const ranking = await getCityJson(state, "candidates", parameters, signal);
  const rows = ranking.sites.map((site, index) => ({
    site,
    label: formatLetters(index),
    rank: brandMap.ranks[Number(map.findRegion(site.region_id ?? undefined)?.id)],
    click: () =>
      setSelection({
        region: site.region_id ?? "",
        point: `${site.lat},${site.lon}`,
        point_name: site.name,
      }),
  }));
  map.setPins(
    "site",
    rows
      .filter(({ site }) => site.region_id)
      .map(({ site, label, click }) => ({
        label,
        title: site.name,
        point: [site.lon, site.lat],
        click,
      })),
  );
  const tableRows = rows.map(({ site, label, rank, click }) => {
    return [
      [
        createButton(`${label} · ${site.name}`, click),
        site.note && createElement("small", { class: "negative" }, site.note),
        site.broken_limits.map((text) => createElement("small", { class: "negative" }, text)),
      ],
      site.site_score !== null && createElement("b", null, formatRatio(site.site_score)),
      site.score !== null && [
        site.region,
        createElement(
          "small",
          null,
          `${formatScore(site.score, ranking.model)}, ${rank ? `rank ${formatNumber(rank)}` : "not ranked"}`,
        ),
      ],
      site.metres_to_own !== null && `${formatNumber(site.metres_to_own)} m`,
    ];
  });
  const records = rows.map(({ site, label, rank }) => ({
    label,
    name: site.name,
    lat: site.lat,
    lon: site.lon,
    site_score: site.site_score,
    region_id: site.region_id,
    region: site.region,
    score: site.score,
    eligible_rank: rank ?? null,
    metres_to_own: site.metres_to_own,
    metres_to_competitor: site.metres_to_competitor,
    broken_limits: site.broken_limits,
    note: site.note,
    site_reasons: site.site_reasons.map(({ factor, text }) => `×${formatRatio(factor)} ${text}`),
  }));
  const features = records.map((row) => createFeature(createPoint([row.lon, row.lat]), row));
  return [
    createTable(["Site", "Site score", "Region", "To own store"], tableRows),
    createNote(`Site score: ${ranking.site_score_meaning}`),
    createDownloadLinks(
      [ranking.brand, state.city, "candidates"],
      [createCsvFile(records), createGeoJsonFile(features)],
    ),
    state.target ? createForecastTable(state, ranking.sites, signal) : null,
  ];
}

/** @param {State} state @param {Site[]} sites @param {AbortSignal} parentSignal */
function createForecastTable(state, sites, parentSignal) {
  const nested = createNestedLoader(parentSignal);
  nested.loader.load(null, async (signal) => {
    // The response has its own order and names can repeat, so each site is sent under its label.
    const labelledSites = sites.map((site, index) => ({ ...site, name: formatLetters(index) }));
    const forecast = await requestForecast(state, labelledSites, signal);
    const forecasts = new Map(forecast.sites.map((site) => [site.name, site]));
    const records = labelledSites.map(({ name: label }, index) => {
      const { forecast = null, low = null, high = null, note = null } = forecasts.get(label) ?? {};
      return { label, name: sites[index].name, forecast, low, high, note };
    });
    const rows = records.map(({ label, name, note }) => [
      `${label} · ${name}`,
      [
        formatInterval(forecasts.get(label)),
        note && createElement("small", { class: "negative" }, note),
      ],
    ]);
    return [
      createTable(["Site", `Forecast of ${state.target}`], rows),
      createDownloadLinks(
        [`${state.brand} ${state.city} ${state.target} forecast`],
        [createCsvFile(records)],
      ),
      createDisclosure("How far to trust the forecast", forecast.notes),
    ];
  });
  return nested.element;
}

/** Return A to Z, then AA, AB and so on. @param {number} index @returns {string} */
const formatLetters = (index) =>
  (index >= 26 ? formatLetters(Math.floor(index / 26) - 1) : "") +
  String.fromCharCode(65 + (index % 26));
