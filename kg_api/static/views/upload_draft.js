// The upload that awaits confirmation. It lasts for the browser tab, so a reload loses no work.

import { loadValue, saveValue } from "../tab_storage.js";

/** The alternative ways to locate a row. */
const LOCATOR_ROLE_SETS = [
  ["lat", "lon"],
  ["location"],
  ["lon_lat"],
  ["x", "y"],
  ["region"],
  ["region_id"],
];

/** @type {Draft | null} */
let draft = loadValue("draft");

export const getDraft = () => draft;

/** @param {Draft | null} newDraft */
export function setDraft(newDraft) {
  draft = newDraft;
  saveValue("draft", draft);
}

/** @param {Partial<Draft>} changes */
export function updateDraft(changes) {
  if (draft) setDraft({ ...draft, ...changes });
}

/** @param {Upload} upload @param {string} kind @returns {Draft} */
export const createDraft = (upload, kind) => ({
  upload,
  kind,
  fields: { name: upload.name },
  columns: {},
  measures: null,
});

/** Give `role` the column `header`, or none if it is empty. @param {string} role @param {string} header */
export function assignColumn(role, header) {
  if (!draft) return;
  const isLocator = header && LOCATOR_ROLE_SETS.flat().includes(role);
  const supersededRoles = isLocator
    ? LOCATOR_ROLE_SETS.filter((roles) => !roles.includes(role)).flat()
    : [];
  const entries = Object.entries({ ...draft.columns, [role]: header }).filter(
    // Only a store list can leave a role unused. For region data, empty means automatic.
    ([key, value]) => !supersededRoles.includes(key) && (value || draft?.kind === "stores"),
  );
  updateDraft({
    columns: Object.fromEntries(entries),
    measures: draft.measures?.filter(([name]) => name !== header) ?? null,
  });
}

/** Return the request body. Only the user's own choices are sent; the readers detect the rest. @param {Draft} draft */
export function buildOptions({ upload, geometry, kind, fields, columns, measures }) {
  /** @param {string[]} names */
  const pickFields = (names) =>
    Object.fromEntries(names.map((name) => [name, fields[name]?.trim() || null]));
  const options = { upload: upload.id, kind, name: fields.name, columns };
  const kindOptions =
    kind === "stores"
      ? { ...pickFields(["brand", "category", "match_radius"]), complete: !!fields.complete }
      : {
          ...pickFields(["decimal"]),
          geometry: geometry?.id,
          measures: measures && Object.fromEntries(measures),
        };
  return { ...options, ...pickFields(["sheet", "crs", "encoding"]), ...kindOptions };
}
