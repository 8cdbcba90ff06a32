// What an upload would change, as a list and on the map.

import {
  createButton,
  createElement,
  createNote,
  createOption,
  createTable,
  getElement,
  setChildren,
} from "../dom.js";
import { createDownloadLinks } from "../downloads.js";
import { formatNumber } from "../format.js";
import { createFeature, createPoint } from "../geometry.js";
import * as map from "../map.js";
import { COLOURS, RANK_COLOURS, RANK_OPACITIES } from "../map_style.js";
import { replaceOptionNames } from "./upload_labels.js";

/** The colours are Okabe and Ito's, which suit any colour vision. @type {Record<string, [label: string, colour: string, meaning: string]>} */
const OUTCOMES = {
  matched: ["Matched", "#0072b2", "Already on the map, and not doubled"],
  new: ["New", "#009e73", "Added to the map"],
  closed: ["Closed", "#d55e00", "Not counted, and removed if on the map"],
  repeated: ["Repeated", "#cc79a7", "The same store as another row"],
  outside: ["Outside", "#8a94a3", "In no region of the city"],
  unreadable: ["Unreadable", "transparent", "Without usable coordinates, and left out"],
  missing: ["Missing", "#111111", "On the map but not in the file, and kept"],
};
const MISSING_AND_CLOSED = "On the map but not in the file, and removed as closed";

/** Draw the review on the map, and return its description. @param {Review} review @param {Draft} draft @param {string} city */
export function renderReview(review, draft, city) {
  const { notes, replaced_rows: replacedRows } = review.summary;
  // The note on a replacement comes first, and the confirmation shows it.
  const items = notes
    .slice(replacedRows === null ? 0 : 1)
    .map((note) => createElement("li", null, replaceOptionNames(note)));
  return {
    outcomes: draft.kind === "stores" ? renderOutcomes(review, draft, city) : renderValues(review),
    notes: items.length > 0 && [
      createElement("h3", null, "How the file was read"),
      createElement("ul", { class: "notes" }, items),
    ],
  };
}

/** @param {Review} review @param {Draft} draft @param {string} city */
function renderOutcomes(review, { upload, fields }, city) {
  const outcomes = review.outcomes.filter(
    ({ outcome, count }) => count || outcome !== "unreadable",
  );
  const rowsElement = createElement("div", { id: "outcome-rows" });
  /** @param {Outcome | undefined} selection */
  const selectOutcome = (selection) => {
    for (const [index, button] of buttons.entries())
      button.setAttribute("aria-pressed", String(outcomes[index] === selection));
    setChildren(rowsElement, selection && renderRows(selection, outcomes));
    drawOutcomes(selection ? [selection] : outcomes);
  };
  const buttons = outcomes.map((item) => {
    const [label, colour, meaning] = OUTCOMES[item.outcome];
    const click = () => selectOutcome(button.ariaPressed === "true" ? undefined : item);
    /** @type {HTMLElement} */
    const button = createElement(
      "button",
      { type: "button", "data-outcome": item.outcome, click },
      createElement("i", { style: `--colour:${colour}` }),
      createElement("b", null, label),
      createElement("span", null, formatNumber(item.count)),
      item.count > 0 &&
        createElement(
          "small",
          null,
          item.outcome === "missing" && fields.complete ? MISSING_AND_CLOSED : meaning,
        ),
    );
    button.toggleAttribute("disabled", !item.count);
    return button;
  });
  selectOutcome(undefined);
  const file = {
    label: "Every row's outcome",
    url: `v1/uploads/${upload.id}/matches`,
    suffix: ".csv",
  };
  return [
    createElement(
      "ul",
      { class: "ranked outcomes" },
      buttons.map((button) => createElement("li", null, button)),
    ),
    rowsElement,
    createDownloadLinks([upload.name.replace(/\.\w+$/, ""), city, "matches"], [file]),
  ];
}

/** @param {Outcome} outcome @param {Outcome[]} allOutcomes */
function renderRows({ count, rows }, allOutcomes) {
  const cells = rows.map(
    ({ line, name, address, lon, lat, poi_name, distance_metres: metres, note }) => {
      const point = lon !== null && lat !== null && createPoint([lon, lat]);
      const distance = metres !== null && `${formatNumber(metres)} m`;
      const mappedStore = poi_name
        ? line !== null && [poi_name, distance].filter(Boolean).join(", ")
        : distance && `${distance} from the brand's nearest`;
      // A new store beside a missing one may be the same store, so both are drawn.
      const showPoint = () => {
        drawOutcomes(allOutcomes);
        map.setGeometries("selection", [point || null]);
        map.fitGeometries([point || null]);
        getElement("#stage").scrollIntoView({ block: "nearest" });
      };
      return [
        line,
        [
          point && createButton(name || poi_name || "Unnamed", showPoint),
          [address, mappedStore, note].map((text) => text && createElement("small", null, text)),
        ],
      ];
    },
  );
  return [
    createTable(["Line", "Store"], cells),
    count > rows.length &&
      createNote(`These are the first ${rows.length} of ${formatNumber(count)}.`),
  ];
}

/** @param {Outcome[]} outcomes */
function drawOutcomes(outcomes) {
  // The rarer outcomes are drawn last, and so on top.
  const drawn = outcomes
    .filter(({ points }) => points.length)
    .toSorted((a, b) => b.count - a.count);
  map.setFeatures("selection", []);
  map.setFeatures(
    "own",
    drawn.flatMap(({ outcome, points }) =>
      points.map(([name, lon, lat]) =>
        createFeature(createPoint([lon, lat]), { name, colour: OUTCOMES[outcome][1] }),
      ),
    ),
  );
  map.setLegend(
    outcomes
      .filter((item) => drawn.includes(item))
      .map(({ outcome, count, points }) => {
        const [label, colour] = OUTCOMES[outcome];
        const limit = points.length < count ? ` (first ${formatNumber(points.length)})` : "";
        return [colour, label + limit, "dot"];
      }),
  );
  // A national list would shrink the city to a dot.
  const framed = drawn.filter(
    ({ outcome }) => drawn.length === 1 || ["matched", "new", "missing"].includes(outcome),
  );
  map.fitGeometries(
    framed.flatMap(({ points }) => points.map(([, lon, lat]) => createPoint([lon, lat]))),
  );
}

/** @param {Review} review */
function renderValues({ summary, values, bounds }) {
  const measures = new Map(Object.entries(values));
  const select = /** @type {HTMLSelectElement} */ (
    createElement(
      "select",
      { change: () => drawValues(measures.get(select.value) ?? []) },
      [...measures.keys()].map((name) => createOption(name)),
    )
  );
  drawValues(measures.get(select.value) ?? []);
  map.fitGeometries(bounds.map(createPoint));
  const rows = [...measures].map(([name, regionValues]) => {
    const sorted = sortValues(regionValues);
    const coverage = `${formatNumber(sorted.length)} of ${formatNumber(regionValues.length)} regions`;
    return [
      name,
      [sorted.length > 0 && formatRange(sorted), createElement("small", null, `in ${coverage}`)],
    ];
  });
  return [
    createElement(
      "p",
      null,
      `Rows that reach a region: ${formatNumber(summary.added)}. `,
      summary.outside.length > 0 &&
        `Rows that reach none: ${formatNumber(summary.outside.length)}.`,
    ),
    createTable(["Measure", "Values"], rows),
    createElement("label", null, "On the map", select),
  ];
}

/** Colour the regions by their rank in one measure. @param {(number | null)[]} regionValues */
function drawValues(regionValues) {
  const sorted = sortValues(regionValues);
  // Equal values share their best rank, and so their colour.
  const ranks = new Map(
    sorted.map((value, index) => /** @type {const} */ ([value, index + 1])).reverse(),
  );
  map.clearRanks();
  map.showRanks({
    ranks: regionValues.map((value) => (value === null ? null : (ranks.get(value) ?? null))),
    own: [],
    rivals: [],
  });
  /** @param {number} value */
  const findColour = (value) =>
    RANK_COLOURS.find(
      ([share]) => Number(ranks.get(value)) <= Math.ceil(share * sorted.length),
    )?.[1];
  /** @type {[string, string][]} */
  const entries = [];
  for (const [index, [, colour]] of RANK_COLOURS.entries()) {
    const values = sorted.filter((value) => findColour(value) === colour);
    if (values.length)
      entries.push([map.blendWithLand(colour, RANK_OPACITIES[index]), formatRange(values)]);
  }
  if (sorted.length < regionValues.length)
    entries.push([map.blendWithLand(COLOURS.unranked, 0), "No value"]);
  map.setLegend(entries);
}

/** Return the known values in descending order. @param {(number | null)[]} values */
const sortValues = (values) => values.filter((value) => value !== null).sort((a, b) => b - a);

/** @param {number[]} values In descending order. */
const formatRange = (values) =>
  [...new Set([values[values.length - 1], values[0]].map(formatNumber))].join(" to ");
