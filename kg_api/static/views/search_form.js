// The form that edits the ranking request. Text that is not yet submitted survives other changes.

import { createOption, getElement, setChildren } from "../dom.js";
import { formatPolygonWkt, parseWkt } from "../geometry.js";
import * as map from "../map.js";
import { updateSuggestions } from "../name_suggestions.js";
import { startDrawing } from "../polygon_drawing.js";
import { getState, navigate } from "../state.js";

export const TARGET_KEYS = ["category", "like", "brand"];
const TEXT_KEYS = ["stores", "area", "min_distance", "where", "polygon", "sites", "target"];

/** @type {HTMLFormElement} */
const form = getElement("#search");
/** The state that the fields last received. @type {State | undefined} */
let previousState;

/** @param {string} name @returns {HTMLInputElement} */
const getField = (name) => getElement(`#search [name=${name}]`);

/** Copy into the form each value that differs from the previous state's. @param {State} state */
export function updateForm(state) {
  /** @param {string} key */
  const hasChanged = (key) =>
    state.city !== previousState?.city || state[key] !== previousState[key];
  if (TARGET_KEYS.some(hasChanged)) {
    const kind = TARGET_KEYS.find((key) => state[key]) ?? "brand";
    getField("kind").value = kind;
    getField("name").value = state[kind] ?? "";
  }
  if (hasChanged("city")) setAreas([]);
  for (const key of TEXT_KEYS.filter(hasChanged)) {
    if (key === "area") setAreas(listAreas(), state.area ?? "");
    else getField(key).value = state[key] ?? "";
    if (state[key] && key !== "stores") getElement("#limits").setAttribute("open", "");
  }
  if (hasChanged("include_existing"))
    getField("include_existing").checked = /^(true|1|yes|on)$/i.test(state.include_existing ?? "");
  previousState = state;
}

/** @param {Statistics} statistics */
export function setFormOptions({ areas, measures }) {
  setAreas(areas, getField("area").value);
  getElement("#where").hidden = !measures.length && !getField("where").value;
  getField("where").placeholder = `${measures[0]} > 1000; …`;
}

const listAreas = () =>
  [...getField("area").querySelectorAll("option")].map((option) => option.value).filter(Boolean);

/** A `selectedArea` that `areas` lack gets an option too, so that submitting keeps it. @param {string[]} areas */
function setAreas(areas, selectedArea = "") {
  const { compare } = new Intl.Collator("en", { sensitivity: "base", ignorePunctuation: true });
  const match =
    areas.find((area) => area === selectedArea) ??
    areas.find((area) => compare(area, selectedArea) === 0);
  const names = match || !selectedArea ? areas : [selectedArea, ...areas];
  setChildren(
    getField("area"),
    createOption("", "Anywhere"),
    names.map((name) => createOption(name)),
  );
  getField("area").value = match ?? selectedArea;
}

/** Submit the form, constraints included, for this target. @param {string} kind @param {string} name */
export function submitTarget(kind, name) {
  getField("kind").value = kind;
  getField("name").value = name;
  form.requestSubmit();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const state = getState();
  const [kind, name] = [getField("kind").value, getField("name").value.trim()];
  // With `category` or `like`, `brand` is a display name, which an unchanged target keeps.
  const target =
    name && state[kind] === name && TARGET_KEYS.find((key) => state[key]) === kind
      ? {}
      : { brand: "", like: "", category: "", close: "", relocate: "", [kind]: name };
  navigate({
    ...target,
    ...Object.fromEntries(TEXT_KEYS.map((key) => [key, getField(key).value])),
    include_existing: getField("include_existing").checked ? "true" : "",
  });
});
for (const name of ["name", "kind"])
  getField(name).addEventListener("input", () =>
    updateSuggestions(getElement("#names"), getField("kind").value, getField("name").value),
  );
getElement("#use-view").addEventListener("click", () => {
  const corners = map.getViewCorners();
  if (corners) getField("polygon").value = formatPolygonWkt(corners);
  form.requestSubmit();
});
getElement("#draw-polygon").addEventListener("click", () =>
  startDrawing((wkt) => {
    map.setGeometries("polygon", [parseWkt(wkt ?? getState().polygon ?? "")]);
    if (!wkt) return;
    getField("polygon").value = wkt;
    form.requestSubmit();
  }),
);
