// An upload's first rows, and the fields that give its columns their roles and kinds.

import {
  createElement,
  createNote,
  createOption,
  createTable,
  getElement,
  setChildren,
} from "../dom.js";
import { formatNumber } from "../format.js";
import { assignColumn, updateDraft } from "./upload_draft.js";
import { ROLE_LABELS } from "./upload_labels.js";

const POSITION_ROLES = ["lat", "lon", "location", "lon_lat", "x", "y"];
const KEY_ROLES = ["region", "region_id", "geometry_key"];
const PRIMARY_ROLES = [...KEY_ROLES, "name", "brand", "store_id", "status"];
const KIND_LABELS = { count: "Count", mean: "Mean", omitted: "Leave out" };

const rowsElement = getElement("#first-rows");
const rolesElement = getElement("#roles");
const measuresElement = getElement("#measures");
/** What each element was last built from. @type {Map<HTMLElement, string>} */
const builtInputs = new Map();

/** @param {Draft} draft @param {TablePreview | null} table */
export function renderColumns(draft, table) {
  if (!table) {
    builtInputs.clear();
    for (const element of [rowsElement, rolesElement, measuresElement]) setChildren(element);
    return;
  }
  const { headers, rows, row_count: rowCount, source } = table;
  const noun = { table: "rows", features: "features", raster: "cells near the city" }[source];
  rebuildIfChanged(rowsElement, [headers, rows, rowCount], () => [
    createElement("h3", null, `First ${rows.length} of ${formatNumber(rowCount)} ${noun}`),
    createTable(headers, rows),
  ]);
  renderRoles(draft, table);
  renderMeasures(draft, table);
}

/**
 * Keep unchanged fields, since replacing one would close its list and drop the focus.
 * @param {HTMLElement} element @param {unknown} inputs @param {() => Child} build
 */
function rebuildIfChanged(element, inputs, build) {
  const key = JSON.stringify(inputs);
  if (builtInputs.get(element) !== key) setChildren(element, build());
  builtInputs.set(element, key);
}

/** @param {Draft} draft @param {TablePreview} table */
function listRoles({ kind, geometry }, { source }) {
  if (kind === "stores")
    return Object.keys(ROLE_LABELS).filter((role) => !KEY_ROLES.includes(role));
  if (source !== "table") return [];
  return geometry ? ["region", "geometry_key"] : ["region", "region_id", ...POSITION_ROLES];
}

/** @param {Draft} draft @param {TablePreview} table */
function renderRoles(draft, table) {
  const roles = listRoles(draft, table);
  const { headers, geometry_fields: geometryFields, columns } = table;
  /** @param {string} role */
  const isPrimary = (role) =>
    columns[role] ||
    PRIMARY_ROLES.includes(role) ||
    (table.source === "table" && draft.kind === "stores" && (role === "lat" || role === "lon"));
  /** @param {string} role */
  const createField = (role) => {
    const names = role === "geometry_key" ? geometryFields : headers;
    const select = createElement(
      "select",
      { "data-role": role, input: () => assignColumn(role, getValue(select)) },
      createOption("", role === "geometry_key" ? "Automatic" : "None"),
      names.map((name) => createOption(name)),
    );
    return createElement("label", null, ROLE_LABELS[role], select);
  };
  const otherRoles = roles.filter((role) => !isPrimary(role));
  rebuildIfChanged(rolesElement, [roles, headers, geometryFields], () => [
    roles.length > 0 && createElement("h3", null, "Columns"),
    roles.filter(isPrimary).map(createField),
    otherRoles.length > 0 &&
      createElement(
        "details",
        null,
        createElement("summary", null, "Other columns"),
        otherRoles.map(createField),
      ),
  ]);
  for (const select of rolesElement.querySelectorAll("select")) {
    const role = select.dataset.role ?? "";
    const header = draft.columns[role] ?? columns[role] ?? "";
    // A detected key can consist of several columns.
    if (![...select.options].some(({ value }) => value === header))
      select.append(createOption(header));
    select.value = header;
  }
}

/** @param {Draft} draft @param {TablePreview} table */
function renderMeasures(draft, table) {
  const detectedKinds = new Map(Object.entries(table.measures));
  const labels = new Map(Object.entries(table.labels));
  const isSingleBand = table.source === "raster" && table.headers.length === 1;
  const names = table.headers.filter((name) => isSingleBand || detectedKinds.has(name));
  const statedKinds = draft.measures && new Map(draft.measures);
  const bandName = draft.measures?.[0]?.[0] ?? names[0];
  /** @param {string} name */
  const createField = (name) =>
    createElement(
      "label",
      null,
      createElement(
        "span",
        null,
        isSingleBand ? "Each cell is a" : name,
        labels.has(name) && createElement("small", null, labels.get(name)),
      ),
      createElement(
        "select",
        { "data-header": name, input: saveMeasures },
        createElement("option", { value: "unclear", hidden: "" }, "Choose…"),
        Object.entries(KIND_LABELS).map(([value, label]) => createOption(value, label)),
      ),
    );
  rebuildIfChanged(measuresElement, [draft.kind, names], () => [
    names.length > 0 && [
      createElement("h3", null, "Measures"),
      createNote("A count, such as people, is summed. A mean, such as income, is averaged."),
    ],
    isSingleBand &&
      createElement(
        "label",
        null,
        "Name of the measure",
        createElement("input", { value: bandName, input: saveMeasures }),
      ),
    names.map(createField),
  ]);
  for (const select of measuresElement.querySelectorAll("select")) {
    const name = isSingleBand ? bandName : (select.dataset.header ?? "");
    const kind = detectedKinds.get(name) ?? "unclear";
    const unstatedKind = kind === "unclear" && !statedKinds?.size ? kind : "omitted";
    select.value = statedKinds ? (statedKinds.get(name) ?? unstatedKind) : kind;
  }
}

function saveMeasures() {
  const bandName = measuresElement.querySelector("input")?.value;
  updateDraft({
    measures: [...measuresElement.querySelectorAll("select")]
      .filter(({ value }) => value === "count" || value === "mean")
      .map(({ dataset, value }) => [bandName ?? dataset.header ?? "", value]),
  });
}

/** @param {HTMLElement} select */
const getValue = (select) => /** @type {HTMLSelectElement} */ (select).value;
