// The panel that shows the selection. It sits beside the map, so it never covers it.

import { getElement } from "./dom.js";
import { Loader } from "./loader.js";
import * as map from "./map.js";
import { clearSelection } from "./state.js";

const panel = getElement("#detail");
const loader = new Loader(getElement("#detail-content"));
/** The element that had the focus before the panel opened. @type {Element | null} */
let opener = null;
let restoreCamera = () => {};

/** @param {unknown} inputs @param {(signal: AbortSignal) => Promise<Child>} render */
export function openPanel(inputs, render) {
  loader.load(inputs, (signal) => {
    if (!panel.contains(document.activeElement)) opener = document.activeElement;
    if (panel.hidden) restoreCamera = map.saveCamera();
    clearSelectionLayers();
    panel.hidden = false;
    panel.scrollTop = 0;
    panel.focus();
    return render(signal);
  });
}

export function closePanel() {
  if (panel.hidden) return;
  const hadFocus = panel.contains(document.activeElement);
  loader.reset();
  panel.hidden = true;
  clearSelectionLayers();
  restoreCamera();
  if (hadFocus && opener instanceof HTMLElement) opener.focus();
}

/** Leave the map on the selection when the panel next closes. */
export function keepCamera() {
  restoreCamera = () => {};
}

function clearSelectionLayers() {
  map.setFeatures("selection", []);
  map.setFeatures("catchment", []);
}

getElement("#close-detail").addEventListener("click", clearSelection);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !panel.hidden && !event.repeat) clearSelection();
});
