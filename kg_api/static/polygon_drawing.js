// Drawing a polygon by clicking its vertices on the map.

import { getElement } from "./dom.js";
import { createPoint, formatPolygonWkt } from "./geometry.js";
import * as map from "./map.js";

const toolbar = getElement("#drawing");
/** @type {HTMLButtonElement} */
const finishButton = getElement("#finish-drawing");
/** @type {(wkt: string | null) => void} */
let handleEnd = () => {};
/** @type {LonLat[]} */
let vertices = [];

/** Start drawing. `onEnd` receives the polygon, or null if it is cancelled. @param {typeof handleEnd} onEnd */
export function startDrawing(onEnd) {
  handleEnd = onEnd;
  vertices = [];
  toolbar.hidden = false;
  finishButton.disabled = true;
  getElement("#stage").scrollIntoView({ block: "nearest" });
  map.interceptClicks((vertex) => {
    vertices.push(vertex);
    finishButton.disabled = vertices.length < 3;
    map.setGeometries("polygon", [
      { type: "LineString", coordinates: [...vertices, vertices[0]] },
      ...vertices.map(createPoint),
    ]);
  });
}

/** @param {string | null} wkt */
export function endDrawing(wkt = null) {
  if (toolbar.hidden) return;
  toolbar.hidden = true;
  map.interceptClicks(null);
  handleEnd(wkt);
}

finishButton.addEventListener("click", () => endDrawing(formatPolygonWkt(vertices)));
getElement("#cancel-drawing").addEventListener("click", () => endDrawing());
addEventListener("keydown", (event) => {
  if (event.key === "Escape") endDrawing();
});
