// The layers of the offline street map. Each draws one kind of `ontology/basemap.toml`.

import { COLOURS } from "./map_style.js";

export const BASEMAP_SOURCE = "basemap";
export const PIN_IMAGE = "pin";

const WATER_COLOUR = "#c5d6e4";
const PARK_COLOUR = "#d2e0c3";
const PLACE_KINDS = ["city", "town", "suburb", "neighbourhood"];
const DETAIL_ZOOM = 13;

/**
 * Each class of street in drawing order, with its colour and its width in pixels at zoom 11 and 17.
 * @type {[kind: string, colour: string, minWidth: number, maxWidth: number][]}
 */
const STREETS = [
  ["path", "#b4b4b0", 0.3, 1.5],
  ["service", "#c4c4c2", 0.2, 3],
  ["minor", "#a9abae", 0.3, 7],
  ["ramp", "#96989d", 0.4, 6],
  ["secondary", "#909399", 0.6, 10],
  ["primary", "#82858c", 0.9, 12],
  ["motorway", "#96806a", 1.3, 13],
];

/** @typedef {import("maplibre-gl").LayerSpecification} Layer */

/** @param {string} kind */
const selectKind = (kind) => ({
  id: `basemap-${kind}`,
  source: BASEMAP_SOURCE,
  "source-layer": kind,
});

/** @param {string} kind @param {string} colour @returns {import("maplibre-gl").FillLayerSpecification} */
const createAreaLayer = (kind, colour, opacity = 1) => ({
  ...selectKind(kind),
  type: "fill",
  paint: { "fill-color": colour, "fill-opacity": opacity },
});

/** @param {string} kind @param {string} colour @param {number} minWidth @param {number} maxWidth @returns {import("maplibre-gl").LineLayerSpecification} */
const createLineLayer = (kind, colour, minWidth, maxWidth, paint = {}) => ({
  ...selectKind(kind),
  type: "line",
  paint: {
    "line-color": colour,
    "line-width": ["interpolate", ["exponential", 1.6], ["zoom"], 11, minWidth, 17, maxWidth],
    ...paint,
  },
});

/**
 * Return each layer in drawing order, with the id of the layer that it goes beneath.
 * @param {boolean} hasPlaceNames @returns {[Layer, string][]}
 */
export function buildBasemapLayers(hasPlaceNames) {
  /** @type {import("maplibre-gl").SymbolLayerSpecification} */
  const labels = {
    ...selectKind("labels"),
    type: "symbol",
    filter: ["in", "kind", "water", "park", ...(hasPlaceNames ? PLACE_KINDS : [])],
    layout: {
      "icon-image": ["concat", ["get", "kind"], " ", ["get", "name"]],
      "icon-rotate": ["get", "angle"],
      "icon-padding": ["step", ["zoom"], 7, DETAIL_ZOOM, 2],
      "symbol-sort-key": ["get", "priority"],
    },
  };
  /** @type {Record<string, Layer[]>} */
  const layersByNextId = {
    regions: [
      createAreaLayer("extent", COLOURS.land),
      createAreaLayer("park", PARK_COLOUR),
      createLineLayer("river", WATER_COLOUR, 1, 6),
      createAreaLayer("water", WATER_COLOUR),
      ...STREETS.map((street) => createLineLayer(...street)),
      createLineLayer("rail", "#6f6a80", 0.6, 2, { "line-dasharray": [4, 2] }),
    ],
    // Regions reach into the water, and would hide the shore.
    "shapes-fill": [
      { ...createAreaLayer("water", WATER_COLOUR, 0.75), id: "basemap-water-overlay" },
      createAreaLayer("pier", COLOURS.land, 0.85),
      createLineLayer("bridge", "#82858c", 1, 7, { "line-opacity": 0.7 }),
    ],
    rivals: [
      // The server has laid out the street names.
      {
        ...labels,
        id: "basemap-street-labels",
        filter: ["in", "kind", ...STREETS.map(([kind]) => kind)],
        layout: { ...labels.layout, "icon-allow-overlap": true, "icon-ignore-placement": true },
      },
      { ...labels, minzoom: DETAIL_ZOOM },
    ],
    // In an overview the stores are too dense to leave a name legible beneath them.
    "selection-line-6": [
      { ...labels, id: "basemap-overview-labels", maxzoom: DETAIL_ZOOM },
      // A transparent icon under each pin hides the names that the pin would cover.
      {
        id: "basemap-pins",
        type: "symbol",
        source: "pins",
        layout: { "icon-image": PIN_IMAGE, "icon-allow-overlap": true, "icon-padding": 0 },
      },
    ],
  };
  return Object.entries(layersByNextId).flatMap(([nextId, layers]) =>
    layers.map((layer) => /** @type {[Layer, string]} */ ([layer, nextId])),
  );
}
