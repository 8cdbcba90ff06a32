// The offline street map, from the vector tiles of the city's own build.

import { buildUrl, getCityPath, resolveUrl } from "./api.js";
import { renderLabelImage } from "./basemap_labels.js";
import { BASEMAP_SOURCE, buildBasemapLayers, PIN_IMAGE } from "./basemap_style.js";
import { PIN_SPACING_PX } from "./map_markers.js";

/** @typedef {{version: string | null, max_zoom: number, replaces_districts: boolean}} BasemapSummary */

export class Basemap {
  #map;
  /** @type {string[]} */
  #layerIds = [];

  /** @param {import("maplibre-gl").Map} map */
  constructor(map) {
    this.#map = map;
    map.on("styleimagemissing", ({ id }) => {
      const { image, pixelRatio } = renderLabelImage(id);
      map.addImage(id, image, { pixelRatio });
    });
  }

  get isPresent() {
    return this.#layerIds.length > 0;
  }

  /** Add the layers of the state's build, if it has a basemap. @param {State} state @param {BasemapSummary} summary */
  load({ city, as_of }, { version, max_zoom, replaces_districts }) {
    this.remove();
    if (!version) return;
    // A worker requests the tiles, so the URL is absolute. `URL` would escape the braces.
    const prefix = resolveUrl(getCityPath(city, "basemap"));
    const tiles = [buildUrl(`${prefix}/{z}/{x}/{y}`, { version, as_of })];
    this.#map.addImage(PIN_IMAGE, new ImageData(PIN_SPACING_PX, PIN_SPACING_PX));
    this.#map.addSource(BASEMAP_SOURCE, { type: "vector", tiles, maxzoom: max_zoom });
    for (const [layer, nextLayerId] of buildBasemapLayers(replaces_districts)) {
      this.#map.addLayer(layer, nextLayerId);
      this.#layerIds.push(layer.id);
    }
  }

  remove() {
    if (!this.isPresent) return;
    for (const id of this.#layerIds.splice(0)) this.#map.removeLayer(id);
    this.#map.removeSource(BASEMAP_SOURCE);
    for (const id of this.#map.listImages()) this.#map.removeImage(id);
  }

  /** @param {boolean} isVisible */
  setVisible(isVisible) {
    for (const id of this.#layerIds)
      this.#map.setLayoutProperty(id, "visibility", isVisible ? "visible" : "none");
  }
}
