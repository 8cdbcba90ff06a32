// The factors of a score, as a list.

import { createElement } from "../dom.js";
import { formatRatio } from "../format.js";

/** A factor nearer to 1 than this would display as ×1.00. */
const MIN_EFFECT = 0.005;

/** @param {Reason[]} reasons */
export function createReasonList(reasons) {
  const items = reasons
    .filter(({ factor }) => Math.abs(factor - 1) >= MIN_EFFECT)
    .map(({ factor, text }) =>
      createElement(
        "li",
        null,
        createElement(
          "b",
          { class: factor > 1 ? "positive" : "negative" },
          `${factor > 1 ? "▲" : "▼"} ×${formatRatio(factor)}`,
        ),
        createElement("span", null, text),
      ),
    );
  return createElement("ul", { class: "reasons" }, items);
}
