// Pins and district names, laid out so that none covers another.

import { createElement } from "./dom.js";

export const PIN_SPACING_PX = 25;
const LABEL_HEIGHT_PX = 14;
const LABEL_CHARACTER_WIDTH_PX = 7.5;
const MAX_PIN_OFFSETS = 400;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));

/** @typedef {{label: string | number, title: string, point: LonLat, click: () => void, drag?: (point: LonLat) => void, id?: string}} Pin */

export class MarkerLayer {
  #map;
  /** Markers by group. @type {Map<string, import("maplibre-gl").Marker[]>} */
  #pins = new Map();
  /** @type {import("maplibre-gl").Marker[]} */
  #labels = [];

  #handleLayout;

  /** @param {import("maplibre-gl").Map} map @param {(pinPoints: LonLat[]) => void} handleLayout */
  constructor(map, handleLayout) {
    this.#map = map;
    this.#handleLayout = handleLayout;
    map.on("zoomend", () => this.#layOut());
    map.on("resize", () => this.#layOut());
  }

  /** Replace the pins of `group`, which is also their CSS class. @param {string} group @param {Pin[]} pins */
  setPins(group, pins) {
    for (const marker of this.#pins.get(group) ?? []) marker.remove();
    this.#pins.set(
      group,
      pins.map((pin) => this.#addPin(group, pin)),
    );
    this.#layOut();
  }

  /** Earlier labels have priority where they overlap. @param {{name: string, point: LonLat}[]} labels */
  setLabels(labels) {
    for (const marker of this.#labels) marker.remove();
    this.#labels = labels.map(({ name, point }) =>
      this.#addMarker(
        createElement("div", { class: "district-label", "aria-hidden": "true" }, name),
        point,
      ),
    );
    this.#layOut();
  }

  /** @param {string} group @param {Pin} pin */
  #addPin(group, { label, title, point, click, drag, id = "" }) {
    // The list beside the map has the same actions, so a pin is not a tab stop.
    const button = createElement(
      "button",
      { type: "button", class: `pin ${group}`, tabindex: -1, title, "data-id": id },
      label,
    );
    const marker = this.#addMarker(createElement("div", { class: "pin-anchor" }, button), point);
    button.addEventListener("click", (event) => {
      event.stopPropagation();
      click();
    });
    if (drag) marker.setDraggable(true).on("dragend", () => drag(marker.getLngLat().toArray()));
    return marker;
  }

  /** @param {HTMLElement} element @param {LonLat} point */
  #addMarker(element, point) {
    const marker = new maplibregl.Marker({ element }).setLngLat(point).addTo(this.#map);
    element.removeAttribute("aria-label");
    return marker;
  }

  /** Move each pin to the nearest free offset on a spiral, then hide the labels that overlap. */
  #layOut() {
    /** @type {{x: number, y: number, width: number, height: number}[]} */
    const boxes = [];
    /** @param {(typeof boxes)[number]} box */
    const reserveBox = (box) =>
      boxes.every(
        (other) =>
          2 * Math.abs(box.x - other.x) >= box.width + other.width ||
          2 * Math.abs(box.y - other.y) >= box.height + other.height,
      ) && boxes.push(box) > 0;
    // A draggable pin has priority, so that it is dropped where it appears to be.
    const pins = [...this.#pins.values()]
      .flat()
      .sort((a, b) => Number(b.isDraggable()) - Number(a.isDraggable()));
    for (const [index, marker] of pins.entries()) {
      // The leader line of a displaced pin must pass under the pins that displaced it.
      marker.getElement().style.zIndex = String(pins.length - index);
      const { x, y } = this.#map.project(marker.getLngLat());
      for (let step = 0; step < MAX_PIN_OFFSETS; step++) {
        const [distance, angle] = [8 * Math.sqrt(step), step * GOLDEN_ANGLE];
        const box = { x: x + distance * Math.cos(angle), y: y + distance * Math.sin(angle) };
        if (reserveBox({ ...box, width: PIN_SPACING_PX, height: PIN_SPACING_PX })) {
          marker.getElement().style.setProperty("--distance", `${distance}px`);
          marker.getElement().style.setProperty("--angle", `${angle}rad`);
          break;
        }
      }
    }
    this.#handleLayout(boxes.map(({ x, y }) => this.#map.unproject([x, y]).toArray()));
    for (const marker of this.#labels) {
      const { x, y } = this.#map.project(marker.getLngLat());
      const width = LABEL_CHARACTER_WIDTH_PX * (marker.getElement().textContent.length + 3);
      marker.getElement().hidden = !reserveBox({ x, y, width, height: 2 * LABEL_HEIGHT_PX });
    }
  }
}
