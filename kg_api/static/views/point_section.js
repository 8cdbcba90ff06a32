// The part of the detail panel that describes one point: its score, forecast and catchment.

import { getCityJson } from "../api.js";
import { createButton, createDisclosure, createElement, createNote, getElement } from "../dom.js";
import { formatNumber, formatPoint, formatRatio } from "../format.js";
import { createNestedLoader } from "../loader.js";
import { getRankingParameters } from "../ranking_request.js";
import { appendSite, formatSite, parseSites } from "../site_parser.js";
import { getState, navigate } from "../state.js";
import { createCatchmentSection } from "./catchment.js";
import { formatInterval, requestForecast } from "./forecast.js";
import { createReasonList } from "./reasons.js";
import { openStore } from "./scenario.js";

/** @param {State} state @param {Site} site @param {AbortSignal} signal */
export async function loadPointSection(state, site, signal) {
  const parameters = { ...getRankingParameters(state), site: formatSite(site) };
  /** @type {SiteRanking} */
  const ranking = await getCityJson(state, "candidates", parameters, signal);
  const [candidate] = ranking.sites;
  const { sites } = parseSites(state.sites ?? "");
  const candidateName =
    state.point_name ?? sites.find(({ lon, lat }) => lon === site.lon && lat === site.lat)?.name;
  const addCandidate = () => {
    navigate({ sites: appendSite(getState().sites ?? "", site) });
    getElement("#candidates").focus();
  };
  const content = createElement(
    "section",
    { class: "point" },
    createElement("h2", null, candidateName ?? "This point"),
    createNote(
      formatPoint([site.lon, site.lat]),
      candidate.metres_to_own !== null &&
        ` · ${formatNumber(candidate.metres_to_own)} m from your nearest store`,
    ),
    candidate.note && createElement("p", { class: "negative" }, `Note: ${candidate.note}.`),
    candidate.region_id && [
      createElement(
        "p",
        { class: "buttons" },
        !candidateName && createButton("Add to candidates", addCandidate),
        createButton("Open a store here", () => openStore(site)),
      ),
      candidate.site_score !== null && [
        createElement("h3", null, `Site score ${formatRatio(candidate.site_score)}`),
        createNote(ranking.site_score_meaning),
        createReasonList(candidate.site_reasons),
      ],
      state.target ? createForecastSection(state, site, signal) : null,
      createCatchmentSection(state, site, signal),
    ],
  );
  return { regionId: candidate.region_id ?? undefined, content };
}

/** @param {State} state @param {Site} site @param {AbortSignal} parentSignal */
function createForecastSection(state, site, parentSignal) {
  const { element, loader } = createNestedLoader(parentSignal);
  loader.load(null, async (signal) => {
    const { sites, notes } = await requestForecast(state, [site], signal);
    return [
      createElement("p", null, formatInterval(sites[0])),
      sites[0].note && createNote(sites[0].note),
      createReasonList(sites[0].drivers.map(({ name, factor }) => ({ text: name, factor }))),
      createDisclosure("How far to trust the forecast", notes),
    ];
  });
  return [createElement("h3", null, `Forecast of ${state.target}`), element];
}
