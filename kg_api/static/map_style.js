// The map's sources, layers and colours.

export const COLOURS = {
  own: "#e66100",
  competitor: "#222222",
  unranked: "#e9ebee",
  background: "#f8f9fb",
  land: "#f1f0ec",
  district: "#3d4656",
  outside: "#8c1d18",
  shape: "#2c7fb8",
  selection: "#d0006f",
};

/**
 * Rank quantiles in ColorBrewer's YlGnBu, whose monotonic lightness suits any colour vision.
 * @type {[number, string][]}
 */
export const RANK_COLOURS = [
  [0.02, "#253494"],
  [0.05, "#2c7fb8"],
  [0.15, "#41b6c4"],
  [0.4, "#a1dab4"],
  [1, "#ffffcc"],
];

/** The opacity of each of `RANK_COLOURS` over a street map, where other regions are not filled. */
export const RANK_OPACITIES = [0.6, 0.58, 0.55, 0.55, 0.35];

export const TRANSLUCENT_REGIONS = [
  "match",
  ["coalesce", ["feature-state", "colour"], ""],
  ...RANK_COLOURS.flatMap(([, colour], index) => [colour, RANK_OPACITIES[index]]),
  0,
];

export const SOURCE_IDS = [
  "regions",
  "districts",
  "shapes",
  "polygon",
  "catchment",
  "selection",
  "rivals",
  "own",
  "pins",
];

/** @typedef {import("maplibre-gl").LayerSpecification} Layer */

/** @param {string} source @param {string} colour @param {number} width @returns {import("maplibre-gl").LineLayerSpecification} */
const createLineLayer = (source, colour, width, paint = {}) => ({
  id: `${source}-line-${width}`,
  type: "line",
  source,
  paint: { "line-color": colour, "line-width": width, ...paint },
});

/** @param {string} source @param {string} colour @param {number} opacity @returns {Layer} */
const createFillLayer = (source, colour, opacity) => ({
  id: `${source}-fill`,
  type: "fill",
  source,
  filter: ["==", "$type", "Polygon"],
  paint: { "fill-color": colour, "fill-opacity": opacity },
});

/** @param {string} source @param {string} colour @param {number} radius @returns {Layer} */
const createPointLayer = (source, colour, radius) => ({
  id: source,
  type: "circle",
  source,
  filter: ["==", "$type", "Point"],
  paint: {
    "circle-radius": [
      "interpolate",
      ["linear"],
      ["zoom"],
      10,
      ["case", ["has", "colour"], 1.2 * radius, 0.7 * radius],
      15,
      2 * radius,
    ],
    "circle-color": ["coalesce", ["get", "colour"], colour],
    "circle-stroke-color": "#fff",
    "circle-stroke-width": ["interpolate", ["linear"], ["zoom"], 10, radius / 6, 13, radius / 3],
  },
});

/** @returns {import("maplibre-gl").StyleSpecification} */
export function buildMapStyle() {
  const dashed = { "line-dasharray": [3, 2] };
  return {
    version: 8,
    sources: Object.fromEntries(
      SOURCE_IDS.map((id) => [
        id,
        { type: "geojson", data: { type: "FeatureCollection", features: [] } },
      ]),
    ),
    layers: [
      { id: "background", type: "background", paint: { "background-color": COLOURS.background } },
      {
        id: "regions",
        type: "fill",
        source: "regions",
        paint: { "fill-color": ["coalesce", ["feature-state", "colour"], COLOURS.unranked] },
      },
      createLineLayer("regions", "#6b7686", 0.5, { "line-opacity": 0.35 }),
      createFillLayer("shapes", COLOURS.shape, 0.6),
      createLineLayer("shapes", COLOURS.shape, 1.5),
      createLineLayer("districts", COLOURS.district, 1, { "line-opacity": 0.7 }),
      {
        ...createLineLayer("regions", COLOURS.outside, 1.2, dashed),
        filter: ["==", "mostly_outside", true],
      },
      createLineLayer("polygon", COLOURS.competitor, 2, dashed),
      createPointLayer("polygon", COLOURS.competitor, 3),
      createFillLayer("catchment", COLOURS.selection, 0.15),
      createLineLayer("catchment", COLOURS.selection, 1.5, dashed),
      createPointLayer("shapes", COLOURS.shape, 3),
      createPointLayer("rivals", COLOURS.competitor, 1.6),
      createPointLayer("own", COLOURS.own, 3),
      createLineLayer("selection", "#ffffff", 6),
      createLineLayer("selection", COLOURS.selection, 3),
      createPointLayer("selection", COLOURS.selection, 5),
    ],
  };
}
