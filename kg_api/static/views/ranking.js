// The main view: the best regions or a plan for one target, as a list and on the map.

import { ApiError, buildUrl, getCityJson, getCityPath, getJson } from "../api.js";
import { closePanel } from "../detail_panel.js";
import {
  createButton,
  createDisclosure,
  createElement,
  createMessage,
  createNote,
  createRankedList,
  getElement,
  markCurrent,
} from "../dom.js";
import { createDownloadLinks } from "../downloads.js";
import {
  formatNumber,
  formatPercent,
  formatRegionName,
  formatScore,
  formatTargetName,
  MOSTLY_OUTSIDE_NOTE,
} from "../format.js";
import { parseWkt } from "../geometry.js";
import { Loader } from "../loader.js";
import * as map from "../map.js";
import { endDrawing } from "../polygon_drawing.js";
import { getRankingParameters, hasTarget } from "../ranking_request.js";
import { getState, hasSelection, setSelection } from "../state.js";
import * as candidates from "./candidates.js";
import { renderRegionPanel } from "./region_panel.js";
import * as scenario from "./scenario.js";
import { setFormOptions, submitTarget, updateForm } from "./search_form.js";

const loader = new Loader(getElement("#ranking"));
/** The result that the list and the map show, or null while it loads. @type {{ranking?: Ranking, brandMap?: BrandMap} | null} */
let result = null;

/** @param {State} state */
export function render(state) {
  updateForm(state);
  map.setClickHandler(([lon, lat], region) => {
    if (hasTarget(state)) setSelection({ region, point: `${lat.toFixed(5)},${lon.toFixed(5)}` });
    else if (region) setSelection({ region });
  });
  loader.load([getRankingParameters(state), state.stores, state.target], (signal) =>
    loadResult(state, signal),
  );
  renderDependents(state);
}

export function reset() {
  endDrawing();
  loader.reset();
  candidates.reset();
  scenario.reset();
}

/** Render the parts that need `result`. @param {State} state */
function renderDependents(state) {
  if (result?.brandMap) candidates.render(state, result.brandMap);
  else candidates.reset();
  if (result?.brandMap) scenario.render(state);
  else scenario.reset();
  if (result && hasSelection(state)) renderRegionPanel(state, result.ranking, result.brandMap);
  else closePanel();
  markCurrent("#ranking [data-id], .pin.result", (data) => data.id === state.region);
}

/** @param {State} state @param {AbortSignal} signal */
async function loadResult(state, signal) {
  result = null;
  map.clearOverlays();
  const basemapLoad = Promise.all([
    getCityJson(state, "statistics", {}, signal).then(setFormOptions),
    map.loadCity(state, signal),
  ]);
  const listLoad = hasTarget(state)
    ? loadRanking(state, basemapLoad, signal)
    : loadBrands(state, signal);
  // The map and the form must finish loading even if the list fails, to let the user correct it.
  await Promise.allSettled([basemapLoad, listLoad]);
  signal.throwIfAborted();
  await basemapLoad;
  map.setGeometries("polygon", [parseWkt(state.polygon ?? "")]);
  const content = await listLoad.catch((error) => suggestCategories(error, state, signal));
  result ??= hasTarget(state) ? null : {};
  // The list is in the document only after this function has returned.
  setTimeout(() => signal.aborted || renderDependents(getState()));
  return content;
}

/** @param {State} state @param {AbortSignal} signal */
async function loadBrands(state, signal) {
  /** @type {Page<BrandSummary>} */
  const { items } = await getCityJson(state, "brands", { limit: 10 }, signal);
  return [
    createElement("h2", null, "Where should a brand open next?"),
    createNote("Search above, or start with one of the largest."),
    createRankedList(
      items.map(({ brand, sites, category }) => ({
        id: "",
        label: "",
        title: brand,
        value: `${formatNumber(sites)} sites`,
        notes: [category],
        click: () => submitTarget("brand", brand),
      })),
    ),
  ];
}

/** Offer the categories that match an unknown `state.category`, or rethrow `error`. @param {unknown} error @param {State} state @param {AbortSignal} signal */
async function suggestCategories(error, state, signal) {
  if (!state.category || !(error instanceof ApiError && error.status === 404)) throw error;
  /** @type {string[]} */
  const names = await getJson("v1/categories", { q: state.category }, signal);
  if (!names.length || names[0].toLowerCase() === state.category.toLowerCase()) throw error;
  return createElement(
    "div",
    { class: "error", role: "alert" },
    createElement("p", null, `“${state.category}” is not a single category. Did you mean:`),
    names.slice(0, 6).map((name) => createButton(name, () => submitTarget("category", name))),
  );
}

/** @param {State} state @param {Promise<unknown>} basemapLoad @param {AbortSignal} signal */
async function loadRanking(state, basemapLoad, signal) {
  const resource = state.stores ? "plan" : "recommendations";
  const parameters = { ...getRankingParameters(state), stores: state.stores };
  /** @type {[Ranking, BrandMap, unknown]} */
  const [ranking, brandMap] = await Promise.all([
    getCityJson(state, resource, parameters, signal),
    getCityJson(state, "map", getRankingParameters(state), signal),
    basemapLoad,
  ]);
  signal.throwIfAborted();
  result = { ranking, brandMap };
  showOnMap(ranking, brandMap);
  const name = formatTargetName(ranking.brand, state);
  const files = [
    ["CSV", "csv"],
    ["GeoJSON", "geojson"],
  ].map(([label, format]) => ({
    label,
    suffix: `.${format}`,
    url: buildUrl(getCityPath(state.city, resource), { ...parameters, format }),
  }));
  files.push({
    label: "Report",
    suffix: "-report.html",
    url: buildUrl(getCityPath(state.city, "report"), { ...parameters, target: state.target }),
  });
  return [
    createElement("h2", null, state.stores ? `A plan for ${name}` : `Best regions for ${name}`),
    createNote(`Score: ${ranking.score_meaning}`),
    ranking.demand_unit &&
      createNote(`Stores are in order of net new demand, counted in ${ranking.demand_unit}.`),
    createNote("Click the map to assess any point, or to open, close or move a store."),
    ranking.note && createElement("p", { class: "negative" }, createMessage(ranking.note)),
    createDownloadLinks(
      [
        ranking.brand,
        state.city,
        state.area ?? "",
        state.stores ? `plan ${state.stores}` : "regions",
      ],
      files,
    ),
    !ranking.regions.length && createElement("p", null, "No region meets these constraints."),
    createRankedList(
      ranking.regions.map((region) => ({
        id: region.region_id,
        label: region.rank,
        title: formatRegionName(region),
        value: formatScore(region.score, ranking.model),
        notes: [
          region.mostly_outside && createElement("em", { class: "negative" }, MOSTLY_OUTSIDE_NOTE),
          region.reasons[0]?.text,
          formatCannibalization(region),
        ],
        click: () => setSelection({ region: region.region_id }),
      })),
    ),
    ranking.assumptions &&
      createDisclosure("What the plan assumes", [
        `New stores are at least ${formatNumber(ranking.spacing_metres ?? 0)} m apart.`,
        ...ranking.assumptions,
      ]),
  ];
}

/** @param {Ranking} ranking @param {BrandMap} brandMap */
function showOnMap(ranking, brandMap) {
  map.showRanks(brandMap);
  map.fitGeometries(ranking.regions.map((region) => map.findRegion(region.region_id)?.geometry));
  map.setPins(
    "result",
    ranking.regions.flatMap((region) => {
      const { region_id: id, lon, lat } = region;
      /** @type {LonLat | undefined} */
      const point =
        lon !== undefined && lat !== undefined ? [lon, lat] : map.findRegion(id)?.properties.point;
      const click = () => setSelection({ region: id });
      return point
        ? [{ id, label: region.rank, title: formatRegionName(region), point, click }]
        : [];
    }),
  );
}

/** @param {RankedRegion} region */
function formatCannibalization({
  from_own: ownShare,
  takes_from: losses,
  net_new_demand: netDemand = 0,
}) {
  if (ownShare === undefined) return null;
  const largestLoss = losses?.[0];
  const summary = `Adds ${formatNumber(netDemand)} net demand. ${formatPercent(ownShare)} of its demand comes from your stores`;
  return largestLoss
    ? `${summary}; ${largestLoss.name} in ${largestLoss.region} loses ${formatPercent(largestLoss.share_lost)}`
    : summary;
}
