// The page's one map. It needs no network unless the user enables the street tiles.

import { getCityJson } from "./api.js";
import { Basemap } from "./basemap.js";
import { createElement, getElement, setChildren } from "./dom.js";
import { MOSTLY_OUTSIDE_NOTE } from "./format.js";
import { createFeature, createPoint, listVertices } from "./geometry.js";
import { MarkerLayer } from "./map_markers.js";
import {
  buildMapStyle,
  COLOURS,
  RANK_COLOURS,
  RANK_OPACITIES,
  SOURCE_IDS,
  TRANSLUCENT_REGIONS,
} from "./map_style.js";

const TILE_URL = "https://tile.openstreetmap.org/{z}/{x}/{y}.png";
const PIN_GROUPS = ["result", "site", "scenario"];

const container = getElement("#map");
/** @type {import("maplibre-gl").Map} */
let map;
/** @type {MarkerLayer} */
let markers;
/** @type {Basemap} */
let basemap;
/** @type {Promise<unknown> | undefined} */
let styleLoad;
let isReady = false;
let areTilesVisible = false;
/** The city and build that `regions` belong to. */
let cityKey = "";
/** @type {Outlines["features"]} */
let regions = [];
/** @type {(point: LonLat, regionId: string | undefined) => void} */
let handleClick = () => {};
/** @type {((point: LonLat) => void) | null} */
let clickInterceptor = null;
/** The geometries to keep in view when the map is resized, until the user moves it. @type {GeoJSON.Geometry[]} */
let framedGeometries = [];

async function createMap() {
  map = new maplibregl.Map({
    container,
    attributionControl: false,
    dragRotate: false,
    touchPitch: false,
    fadeDuration: 0,
    style: buildMapStyle(),
  });
  map.touchZoomRotate.disableRotation();
  map.keyboard.disableRotation();
  basemap = new Basemap(map);
  markers = new MarkerLayer(map, (points) => {
    if (basemap.isPresent) setGeometries("pins", points.map(createPoint));
  });
  map.addControl(new maplibregl.NavigationControl({ showCompass: false }), "top-left");
  map.addControl(new maplibregl.ScaleControl(), "bottom-right");
  map.on("click", ({ point, lngLat }) => {
    const [region] = map.queryRenderedFeatures(point, { layers: ["regions"] });
    const [store] = map.queryRenderedFeatures(point, { layers: ["own"] });
    const { lon = lngLat.wrap().lng, lat = lngLat.lat } = store?.properties ?? {};
    (clickInterceptor ?? handleClick)([lon, lat], region?.properties.id);
  });
  map.on("mousemove", ({ point }) => {
    const [feature] = map.queryRenderedFeatures(point, { layers: ["own", "rivals", "regions"] });
    map.getCanvas().title = feature?.properties.name ?? "";
    map.getCanvas().style.cursor = clickInterceptor ? "crosshair" : feature ? "pointer" : "";
  });
  map.on("movestart", (event) => {
    if (event.originalEvent instanceof UIEvent) framedGeometries = [];
  });
  new ResizeObserver(() => isReady && fitGeometries(framedGeometries)).observe(container);
  map.on("render", () => {
    container.dataset.drawn = String(map.loaded());
  });
  map.on("idle", () => {
    container.dataset.drawn = "true";
  });
  await map.once("style.load");
  isReady = true;
  /** @type {HTMLInputElement} */
  const tilesCheckbox = getElement("#tiles");
  tilesCheckbox.addEventListener("change", () => setTilesVisible(tilesCheckbox.checked));
}

/** @param {boolean} isVisible */
function setTilesVisible(isVisible) {
  if (!map.getSource("tiles")) {
    map.addSource("tiles", { type: "raster", tiles: [TILE_URL], tileSize: 256, maxzoom: 19 });
    map.addLayer({ id: "tiles", type: "raster", source: "tiles" }, "regions");
  }
  map.setLayoutProperty("tiles", "visibility", isVisible ? "visible" : "none");
  areTilesVisible = isVisible;
  updateBackground();
}

/** Scores are translucent, and OpenStreetMap is credited, over either kind of street map. */
function updateBackground() {
  basemap.setVisible(!areTilesVisible);
  const hasStreets = areTilesVisible || basemap.isPresent;
  map.setPaintProperty("regions", "fill-opacity", hasStreets ? TRANSLUCENT_REGIONS : 1);
  map.setPaintProperty("regions-line-0.5", "line-opacity", hasStreets ? 0.2 : 0.35);
  getElement("#keys").style.setProperty("--translucency", hasStreets ? "100%" : "0%");
  getElement("#tiles-credit").hidden = !hasStreets;
}

/** Show the city's regions and districts. Another city's are removed at once. @param {State} state @param {AbortSignal} signal */
export async function loadCity(state, signal) {
  const key = JSON.stringify([state.city, state.as_of]);
  if (key === cityKey) return;
  cityKey = "";
  regions = [];
  framedGeometries = [];
  for (const id of SOURCE_IDS) setFeatures(id, []);
  markers?.setLabels([]);
  basemap?.remove();
  /** @type {Promise<Outlines>[]} */
  const [regionRequest, districtRequest] = ["outlines", "districts"].map((resource) =>
    getCityJson(state, resource, {}, signal),
  );
  /** @type {Promise<import("./basemap.js").BasemapSummary>} */
  const basemapRequest = getCityJson(state, "basemap", {}, signal);
  styleLoad ??= createMap().catch(() => {
    const text =
      "The map needs WebGL. Enable it, or use another browser. The lists work without it.";
    setChildren(container, [createElement("p", { role: "status" }, text)]);
  });
  const [outlines, districts, summary] = await Promise.all([
    regionRequest,
    districtRequest,
    basemapRequest,
    styleLoad,
  ]);
  signal.throwIfAborted();
  if (key === cityKey) return;
  cityKey = key;
  regions = outlines.features;
  if (!isReady) return;
  setFeatures("regions", regions);
  const districtFeatures = summary.replaces_districts ? [] : districts.features;
  setFeatures("districts", districtFeatures);
  const [west, south, east, north] = outlines.bbox ?? [-180, -85, 180, 85];
  fitGeometries([createPoint([west, south]), createPoint([east, north])]);
  basemap.load(state, summary);
  updateBackground();
  markers.setLabels(
    districtFeatures.map((feature) => feature.properties).filter(({ point }) => point),
  );
}

/** Remove everything that a view has drawn over the city. */
export function clearOverlays() {
  for (const id of SOURCE_IDS) if (id !== "regions" && id !== "districts") setFeatures(id, []);
  for (const group of PIN_GROUPS) setPins(group, []);
  clearRanks();
}

export function clearRanks() {
  if (isReady) map.removeFeatureState({ source: "regions" });
  setFeatures("own", []);
  setFeatures("rivals", []);
  setLegend([]);
}

/** @param {string} sourceId @param {GeoJSON.Feature[]} features */
export function setFeatures(sourceId, features) {
  if (!isReady) return;
  const source = /** @type {import("maplibre-gl").GeoJSONSource} */ (map.getSource(sourceId));
  source.setData({ type: "FeatureCollection", features });
  container.dataset.drawn = "false";
}

/** @param {string} sourceId @param {(GeoJSON.Geometry | null | undefined)[]} geometries */
export const setGeometries = (sourceId, geometries) =>
  setFeatures(
    sourceId,
    geometries.flatMap((geometry) => (geometry ? [createFeature(geometry)] : [])),
  );

/** @param {string} group @param {import("./map_markers.js").Pin[]} pins */
export const setPins = (group, pins) => markers?.setPins(group, pins);

/** @param {typeof handleClick} handler */
export function setClickHandler(handler) {
  handleClick = handler;
}

/** Send clicks to `interceptor` instead of the view, until it is null. @param {typeof clickInterceptor} interceptor */
export function interceptClicks(interceptor) {
  clickInterceptor = interceptor;
}

/** @param {[colour: string, label: string, shape?: string][]} entries */
export function setLegend(entries) {
  setChildren(
    getElement("#keys"),
    entries.map(([colour, label, shape = ""]) =>
      createElement(
        "span",
        null,
        createElement("i", { class: shape, style: `--colour:${colour}` }),
        label,
      ),
    ),
  );
}

/** Return the CSS colour that a region appears in. @param {string} colour @param {number} opacity */
export const blendWithLand = (colour, opacity) =>
  `color-mix(in srgb, ${colour}, ${COLOURS.land} calc(var(--translucency) * ${1 - opacity}))`;

/** @param {BrandMap} brandMap */
export function showRanks({ ranks, own, rivals }) {
  const rankedCount = ranks.filter(Boolean).length;
  for (const [id, rank] of ranks.entries()) {
    const band = RANK_COLOURS.find(([share]) => rank && rank <= Math.ceil(share * rankedCount));
    if (band && isReady) map.setFeatureState({ source: "regions", id }, { colour: band[1] });
  }
  for (const [sourceId, stores] of Object.entries({ own, rivals })) {
    setFeatures(
      sourceId,
      stores.map(([name, lon, lat]) => createFeature(createPoint([lon, lat]), { name, lon, lat })),
    );
  }
  /** @type {Parameters<typeof setLegend>[0]} */
  const entries = RANK_COLOURS.map(([share, colour], index) => [
    blendWithLand(colour, RANK_OPACITIES[index]),
    share < 1 ? `Top ${100 * share}%` : "The rest",
  ]);
  entries.push([blendWithLand(COLOURS.unranked, 0), "Served or ruled out"]);
  if (regions.some((region) => region.properties.mostly_outside))
    entries.push([COLOURS.outside, MOSTLY_OUTSIDE_NOTE, "dashed"]);
  if (own.length) entries.push([COLOURS.own, "Your stores", "dot"]);
  setLegend([...entries, [COLOURS.competitor, "Competitors", "dot"]]);
}

/** Return the region's feature, whose `id` is its index in `BrandMap.ranks`. @param {string | undefined} regionId */
export const findRegion = (regionId) => regions.find((region) => region.properties.id === regionId);

/** Zoom to `geometries`. @param {(GeoJSON.Geometry | null | undefined)[]} geometries */
export function fitGeometries(geometries) {
  const validGeometries = geometries.filter((geometry) => !!geometry);
  if (!isReady || !validGeometries.length) return;
  framedGeometries = validGeometries;
  const sizePx = Math.min(container.clientWidth, container.clientHeight);
  if (!sizePx) return;
  const bounds = new maplibregl.LngLatBounds();
  for (const vertex of framedGeometries.flatMap(listVertices)) bounds.extend(vertex);
  map.resize();
  map.fitBounds(bounds, {
    padding: sizePx / 9,
    maxZoom: Math.max(14, map.getZoom()),
    animate: false,
  });
}

/** Return a function that restores the present camera. */
export function saveCamera() {
  if (!isReady) return () => {};
  const [geometries, center, zoom] = [framedGeometries, map.getCenter(), map.getZoom()];
  return () => {
    framedGeometries = geometries;
    map.jumpTo({ center, zoom });
  };
}

/** Return null if there is no map. @returns {LonLat[] | null} */
export function getViewCorners() {
  if (!isReady) return null;
  const [[west, south], [east, north]] = map.getBounds().toArray();
  return [
    [west, south],
    [east, south],
    [east, north],
    [west, north],
  ];
}
