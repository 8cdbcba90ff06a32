// The detail panel of a region, or of a point and the region that contains it.

import { getCityJson } from "../api.js";
import { openPanel } from "../detail_panel.js";
import { createButton, createElement, createNote } from "../dom.js";
import { createDownloadLinks, createGeoJsonFile } from "../downloads.js";
import {
  formatNumber,
  formatPercent,
  formatScore,
  formatTargetName,
  MOSTLY_OUTSIDE_NOTE,
  selectDistrict,
} from "../format.js";
import { createFeature, createPoint } from "../geometry.js";
import * as map from "../map.js";
import { getRankingParameters, getTargetParameters, hasTarget } from "../ranking_request.js";
import { parseSites } from "../site_parser.js";
import { setSelection } from "../state.js";
import { loadPointSection } from "./point_section.js";
import { createReasonList } from "./reasons.js";

const MAX_LISTED_NAMES = 10;

/** @param {State} state @param {Ranking} [ranking] @param {BrandMap} [brandMap] */
export function renderRegionPanel(state, ranking, brandMap) {
  openPanel(
    [
      state.region,
      state.point,
      state.point_name,
      getRankingParameters(state),
      state.stores,
      state.target,
    ],
    async (signal) => {
      const [site] = hasTarget(state) ? parseSites(state.point ?? "").sites : [];
      const pointSection = site && (await loadPointSection(state, site, signal));
      const regionId = pointSection ? pointSection.regionId : state.region;
      const outline = map.findRegion(regionId)?.geometry;
      const point = site && createPoint([site.lon, site.lat]);
      map.setGeometries("selection", [outline, point]);
      map.fitGeometries([point ?? outline]);
      return [
        pointSection?.content,
        regionId && (await loadRegionSection(state, regionId, ranking, brandMap, signal)),
      ];
    },
  );
}

/**
 * @param {State} state @param {string} regionId @param {Ranking | undefined} ranking
 * @param {BrandMap | undefined} brandMap @param {AbortSignal} signal
 */
async function loadRegionSection(state, regionId, ranking, brandMap, signal) {
  /** @type {[RegionProfile, Explanation | undefined]} */
  const [profile, explanation] = await Promise.all([
    getCityJson(state, `regions/${encodeURIComponent(regionId)}`, {}, signal),
    ranking &&
      getCityJson(
        state,
        "explanation",
        { ...getTargetParameters(state), region: regionId },
        signal,
      ),
  ]);
  const planStore = state.stores
    ? ranking?.regions.find((region) => region.region_id === regionId)
    : undefined;
  const { geometry, ...properties } = profile;
  const file = createGeoJsonFile([createFeature(geometry, { ...properties, explanation })]);
  return [
    createElement("h2", null, profile.region),
    createNote(
      [selectDistrict(profile), `${formatNumber(profile.pois)} places`].filter(Boolean).join(" · "),
    ),
    profile.mostly_outside && createElement("p", { class: "negative" }, MOSTLY_OUTSIDE_NOTE),
    explanation &&
      brandMap && [
        createElement(
          "h3",
          null,
          `Score ${formatScore(explanation.score, explanation.model)} for ${formatTargetName(explanation.brand, state)}`,
        ),
        createNote(
          planStore
            ? `Store ${planStore.rank} of the plan.`
            : formatRank(regionId, brandMap, explanation, state),
        ),
        !state.point && createPointButton(regionId, planStore),
        createReasonList(explanation.reasons),
      ],
    createNameList("Your data", profile.data, formatNumber),
    createNameList("Categories", profile.categories, formatNumber),
    createNameList("Brands", profile.brands, formatNumber),
    createNameList(
      "Categories that its twins have and it lacks",
      profile.lacks_categories,
      formatPercent,
    ),
    createNameList("Brands that its twins have and it lacks", profile.lacks_brands, formatPercent),
    profile.twins.length > 0 && [
      createElement("h3", null, "Twin regions"),
      createElement(
        "p",
        { class: "buttons" },
        profile.twins.map((twin) =>
          createButton(twin.region, () => setSelection({ region: twin.region_id })),
        ),
      ),
    ],
    createDownloadLinks(
      [explanation?.brand ?? "", state.city, "region", profile.region],
      [{ ...file, label: "Region as GeoJSON" }],
    ),
  ];
}

/** Return the button that selects the point of the region's pin. @param {string} region @param {RankedRegion} [planStore] */
function createPointButton(region, planStore) {
  const [lon, lat] = planStore
    ? [planStore.lon, planStore.lat]
    : (map.findRegion(region)?.properties.point ?? []);
  const label = planStore ? "Assess the planned site" : "Assess a point in it";
  const click = () => setSelection({ region, point: `${lat},${lon}` });
  return lat !== undefined && createElement("p", null, createButton(label, click));
}

/** The rank is among the regions that the constraints allow, as in the list. @param {string} regionId @param {BrandMap} brandMap @param {Explanation} explanation @param {State} state */
function formatRank(regionId, { ranks }, explanation, state) {
  const rank = ranks[Number(map.findRegion(regionId)?.id)];
  if (rank)
    return `Rank ${formatNumber(rank)} of ${formatNumber(ranks.filter(Boolean).length)} eligible regions.`;
  return explanation.existing_sites && !state.include_existing
    ? "Not ranked: it already has a store."
    : "Not ranked: the constraints rule it out.";
}

/** @param {string} title @param {Record<string, number>} values @param {(value: number) => string} formatValue */
function createNameList(title, values, formatValue) {
  const entries = Object.entries(values).map(([name, value]) => `${name} (${formatValue(value)})`);
  const omittedCount = entries.length - MAX_LISTED_NAMES;
  const text =
    entries.slice(0, MAX_LISTED_NAMES).join(", ") +
    (omittedCount > 0 ? `, and ${omittedCount} more` : "");
  return entries.length > 0 && [createElement("h3", null, title), createElement("p", null, text)];
}
