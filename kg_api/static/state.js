// The page's one state object, stored in the URL. `query` is in the fragment, as in Yasgui's links.

/** The keys that open the detail panel. */
const SELECTION_KEYS = ["region", "point", "centre"];
const NO_SELECTION = Object.fromEntries(
  [...SELECTION_KEYS, "point_name"].map((key) => [key, undefined]),
);

/** @type {() => void} */
let notify = () => {};

/** @returns {State} */
export function getState() {
  const parameters = Object.fromEntries(new URLSearchParams(location.search));
  const query = new URLSearchParams(location.hash.slice(1)).get("query") ?? undefined;
  const tab = parameters.tab ?? (query ? "sparql" : undefined);
  return { ...parameters, city: parameters.city ?? "", tab, query };
}

/** Call `listener` after every change of state. @param {() => void} listener */
export function subscribe(listener) {
  notify = listener;
  addEventListener("popstate", listener);
}

/**
 * Apply `changes` as a new history entry without a selection. An empty value removes its key.
 * @param {Partial<State>} changes
 */
export function navigate(changes) {
  const url = buildUrl({ ...NO_SELECTION, ...changes });
  if (url !== location.search + location.hash) history.pushState(null, "", url);
  notify();
}

/** Apply `changes` to the current history entry. @param {Partial<State>} changes */
export function replaceState(changes) {
  history.replaceState(history.state, "", buildUrl(changes));
  notify();
}

/**
 * Open the detail panel. It takes one history entry, so that Back closes it.
 * @param {Partial<State>} selection
 */
export function setSelection(selection) {
  if (!hasSelection(getState())) history.pushState({ isSelectionEntry: true }, "");
  replaceState({ ...NO_SELECTION, ...selection });
}

export function clearSelection() {
  if (history.state?.isSelectionEntry) history.back();
  else replaceState(NO_SELECTION);
}

/** @param {State} state */
export const hasSelection = (state) => SELECTION_KEYS.some((key) => state[key]);

/** @param {State} state @param {string[]} keys */
export const pickKeys = (state, keys) => Object.fromEntries(keys.map((key) => [key, state[key]]));

/** @param {Partial<State>} changes */
function buildUrl(changes) {
  const parameters = new URLSearchParams();
  const fragment = new URLSearchParams();
  for (const [key, value] of Object.entries({ ...getState(), ...changes })) {
    if (value) (key === "query" ? fragment : parameters).set(key, value);
  }
  return `?${parameters}${String(fragment) && `#${fragment}`}`;
}
