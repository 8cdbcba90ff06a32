// The REST parameters of the ranking request that the state describes.

import { pickKeys } from "./state.js";

/** @param {State} state */
export const hasTarget = (state) => Boolean(state.brand || state.like || state.category);

/** @param {State} state @returns {QueryParameters} */
export const getTargetParameters = (state) => ({
  ...pickKeys(state, ["brand", "like", "category", "model", "as_of"]),
  competitor: splitList(state.competitor),
});

/** Return the target's parameters with the constraints. @param {State} state @returns {QueryParameters} */
export const getRankingParameters = (state) => ({
  ...getTargetParameters(state),
  ...pickKeys(state, ["area", "min_distance", "polygon", "include_existing"]),
  where: splitList(state.where),
});

/** @param {string | undefined} text Items separated by semicolons. */
export const splitList = (text) =>
  text
    ?.split(";")
    .map((item) => item.trim())
    .filter(Boolean) ?? [];
