// Number and name formats. The report uses the same ones.

export const MOSTLY_OUTSIDE_NOTE = "Mostly outside the city";
const EXACT_DIGITS = 30;

/**
 * Round as Python does, so that the page agrees with the report and the commands: the exact binary
 * value is rounded, and a tie goes to the even digit.
 * @param {number} value @param {number} minDigits @param {number} maxDigits
 */
function formatDecimal(value, minDigits, maxDigits) {
  const format = new Intl.NumberFormat("en", {
    minimumFractionDigits: minDigits,
    maximumFractionDigits: maxDigits,
    roundingMode: "halfEven",
    signDisplay: "negative",
  });
  return format.format(/** @type {`${number}`} */ (value.toFixed(EXACT_DIGITS)));
}

/** @param {number} share */
export const formatPercent = (share, digits = 0) =>
  `${formatDecimal(100 * share, digits, digits)}%`;

/** @param {number} value */
export const formatNumber = (value) => formatDecimal(value, 0, Math.abs(value) < 100 ? 2 : 0);

/** Only the boosted model's scores are probabilities. @param {number} score @param {string} model */
export const formatScore = (score, model) =>
  model === "boosted" ? formatPercent(score, 2) : score.toPrecision(3);

/** Format a site score, or a factor of a score. @param {number} ratio */
export const formatRatio = (ratio) => formatDecimal(ratio, 2, 2);

/** Return the district, unless the name has it or a neighbourhood. @param {{region: string, district: string | null}} region */
export const selectDistrict = ({ region, district }) =>
  district && !region.includes(district) && !region.includes(", ") ? district : null;

/** @param {{region: string, district: string | null}} region */
export const formatRegionName = (region) =>
  [region.region, selectDistrict(region)].filter(Boolean).join(", ");

/** Return the target's `name` for use inside a sentence. @param {string} name @param {State} state */
export const formatTargetName = (name, state) => (state.brand ? name : name.replace(/^A /, "a "));

/** @param {LonLat} point */
export const formatPoint = ([lon, lat]) => `${lat.toFixed(5)}, ${lon.toFixed(5)}`;
