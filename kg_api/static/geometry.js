// GeoJSON construction, and conversion from and to WKT.

const GEOJSON_TYPES = ["Point", "LineString", "Polygon"].flatMap((type) => [type, `Multi${type}`]);

/** @param {LonLat} coordinates @returns {GeoJSON.Point} */
export const createPoint = (coordinates) => ({ type: "Point", coordinates });

/** @param {GeoJSON.Geometry} geometry @returns {GeoJSON.Feature} */
export const createFeature = (geometry, properties = {}) => ({
  type: "Feature",
  geometry,
  properties,
});

/** @param {GeoJSON.Geometry} geometry @returns {LonLat[]} */
export function listVertices(geometry) {
  if (geometry.type === "GeometryCollection") return geometry.geometries.flatMap(listVertices);
  const values = /** @type {number[]} */ (/** @type {unknown[]} */ (geometry.coordinates).flat(3));
  return Array.from({ length: values.length / 2 }, (_, index) => [
    values[2 * index],
    values[2 * index + 1],
  ]);
}

/**
 * Return the geometry of two-dimensional WKT in longitude and latitude, or null for other text.
 * @param {string} text
 * @returns {GeoJSON.Geometry | null}
 */
export function parseWkt(text) {
  const [, keyword, body] =
    /^\s*(?:<[^>]*CRS84>\s*)?([a-z]+)\s*(\([-+\d.e,()\s]+)$/i.exec(text) ?? [];
  const type = GEOJSON_TYPES.find((name) => name.toLowerCase() === keyword?.toLowerCase());
  if (!type) return null;
  const json = body
    .replace(/[^\s,()]+\s+[^\s,()]+/g, (pair) => `[${pair.split(/\s+/).map(Number)}]`)
    .replaceAll("(", "[")
    .replaceAll(")", "]");
  try {
    const arrays = JSON.parse(json);
    const vertices = listVertices({ type: "MultiPolygon", coordinates: arrays });
    if (!vertices.every(isLonLat)) return null;
    const coordinates = type === "Point" ? vertices[0] : type === "MultiPoint" ? vertices : arrays;
    return /** @type {GeoJSON.Geometry} */ ({ type, coordinates });
  } catch {
    return null;
  }
}

/** @param {LonLat} point */
export const isLonLat = ([lon, lat]) => Math.abs(lon) <= 180 && Math.abs(lat) <= 90;

/** @param {LonLat[]} vertices An open ring. */
export function formatPolygonWkt(vertices) {
  const pairs = [...vertices, vertices[0]].map(
    ([lon, lat]) => `${lon.toFixed(5)} ${lat.toFixed(5)}`,
  );
  return `POLYGON((${pairs.join(",")}))`;
}
