// Proposed commercial centres, as a list and on the map.

import { getCityJson } from "../api.js";
import { closePanel, openPanel } from "../detail_panel.js";
import {
  createButton,
  createElement,
  createNote,
  createRankedList,
  createTable,
  getElement,
  markCurrent,
} from "../dom.js";
import { createCsvFile, createDownloadLinks, createGeoJsonFile } from "../downloads.js";
import { formatNumber, formatPercent } from "../format.js";
import { createFeature, listVertices } from "../geometry.js";
import { Loader } from "../loader.js";
import * as map from "../map.js";
import { COLOURS } from "../map_style.js";
import { getState, setSelection } from "../state.js";
import { renderRegionPanel } from "./region_panel.js";

const loader = new Loader(getElement("[data-view=centres]"));
/** Null while they load. @type {Centre[] | null} */
let centres = null;

/** @param {State} state */
export function render(state) {
  loader.load(state.as_of ?? "", (signal) => loadCentres(state, signal));
  renderSelection(state);
}

export const reset = () => loader.reset();

/** @param {State} state @param {AbortSignal} signal */
async function loadCentres(state, signal) {
  centres = null;
  /** @type {[Centres, unknown]} */
  const [result] = await Promise.all([
    getCityJson(state, "centres", {}, signal),
    map.loadCity(state, signal),
  ]);
  signal.throwIfAborted();
  centres = result.centres;
  /** @param {Centre} centre */
  const selectCentre = (centre) => setSelection({ centre: String(centre.rank) });
  map.setClickHandler((_, region) => {
    const centre = result.centres.find(({ region_ids }) => region && region_ids.includes(region));
    if (centre) selectCentre(centre);
    else if (region) setSelection({ region });
  });
  map.setGeometries(
    "shapes",
    centres.map((centre) => centre.geometry),
  );
  map.fitGeometries(centres.map((centre) => centre.geometry));
  map.setLegend([[COLOURS.shape, "Proposed centre"]]);
  map.setPins(
    "result",
    centres.map((centre) => ({
      id: String(centre.rank),
      label: centre.rank,
      title: centre.name,
      point: findPinPoint(centre),
      click: () => selectCentre(centre),
    })),
  );
  // The list is in the document only after this function has returned.
  setTimeout(() => signal.aborted || renderSelection(getState()));
  return [
    createElement("h2", null, "Proposed commercial centres"),
    !centres.length && createElement("p", null, "This city has no commercial places."),
    centres.length > 0 && createDownloadLinks([state.city, "centres"], createFiles(centres)),
    createRankedList(
      centres.map((centre) => ({
        id: String(centre.rank),
        label: centre.rank,
        title: centre.name,
        value: `${formatNumber(centre.pois)} places`,
        notes: [formatSize(centre), formatOfficialAreas(centre, 3)],
        click: () => selectCentre(centre),
      })),
    ),
    createElement("h3", null, "How the method compares"),
    createTable(
      ["Method", "Places", "Land", "Stability"],
      result.quality.map((row) => [
        row.method,
        formatPercent(row.share_of_pois),
        formatPercent(row.share_of_land, 1),
        row.stability.toFixed(2),
      ]),
    ),
    createNote(
      "Places and land are the centres' shares of the city's. Stability is the overlap of the centres from two random halves of the places.",
    ),
  ];
}

/** @param {Centre[]} centres */
function createFiles(centres) {
  const records = centres.map(({ rank, name, pois, square_km, hubs, region_ids }) => ({
    rank,
    name,
    pois,
    square_km,
    hubs,
    region_ids,
  }));
  const features = centres.map(({ geometry, ...properties }) =>
    createFeature(geometry, properties),
  );
  return [createCsvFile(records), createGeoJsonFile(features)];
}

/** @param {State} state */
function renderSelection(state) {
  const centre = centres?.find(({ rank }) => String(rank) === state.centre);
  markCurrent("[data-view=centres] [data-id], .pin.result", (data) => data.id === state.centre);
  if (centre) openPanel(state.centre, async () => renderCentre(centre));
  else if (centres && state.region)
    renderRegionPanel({ city: state.city, as_of: state.as_of, region: state.region });
  else closePanel();
}

/** @param {Centre} centre */
function renderCentre(centre) {
  map.setGeometries("selection", [centre.geometry]);
  map.fitGeometries([centre.geometry]);
  return [
    createElement("h2", null, centre.name),
    createNote(
      `Centre ${centre.rank} · ${formatNumber(centre.pois)} commercial places · ${formatSize(centre)}`,
    ),
    createElement("p", null, formatOfficialAreas(centre, Infinity)),
    createElement("h3", null, "Its regions"),
    createElement(
      "p",
      { class: "buttons" },
      centre.region_ids.map((region) =>
        createButton(map.findRegion(region)?.properties.name ?? region, () =>
          setSelection({ region }),
        ),
      ),
    ),
  ];
}

/** A count of 0 is omitted, since a source may have no stations at all. @param {Centre} centre */
const formatSize = ({ square_km: area, hubs }) =>
  `${formatNumber(area)} km²${hubs ? `, ${hubs} transport ${hubs === 1 ? "hub" : "hubs"}` : ""}`;

/** @param {Centre} centre @param {number} maxCount */
function formatOfficialAreas(centre, maxCount) {
  const shares = Object.entries(centre.official_areas).slice(0, maxCount);
  return (
    shares.length > 0 &&
    `In ${shares.map(([name, share]) => `${name} ${formatPercent(share)}`).join(", ")}`
  );
}

/** Return the interior point of the member region that is nearest to the others. @param {Centre} centre */
function findPinPoint(centre) {
  const points = centre.region_ids.flatMap((id) => {
    const region = map.findRegion(id);
    return region ? [region.properties.point] : [];
  });
  /** @param {LonLat} point */
  const sumDistances = ([lon, lat]) =>
    points.reduce((sum, other) => sum + Math.hypot(other[0] - lon, other[1] - lat), 0);
  return (
    points.toSorted((a, b) => sumDistances(a) - sumDistances(b))[0] ??
    listVertices(centre.geometry)[0]
  );
}
