// A city's sites by category, by brand and by region, as charts.

import { getCityJson } from "../api.js";
import { createElement, createNote, getElement } from "../dom.js";
import { createCsvFile, createDownloadLinks } from "../downloads.js";
import { formatNumber, formatPercent } from "../format.js";
import { Loader } from "../loader.js";
import { COLOURS } from "../map_style.js";

const BAR_SPACING = 26;

const loader = new Loader(getElement("[data-view=statistics]"));

/** @param {State} state */
export function render(state) {
  loader.load(state.as_of ?? "", async (signal) => {
    /** @type {Statistics} */
    const { sites_by_category, sites_by_brand, sites_by_region } = await getCityJson(
      state,
      "statistics",
      {},
      signal,
    );
    if (!sites_by_brand[0]) return "This city has no brands.";
    const categoryRecords = Object.entries(sites_by_category).map(([category, sites]) => ({
      category,
      sites,
    }));
    /** @param {string} noun @param {Record<string, Cell>[]} records */
    const createLinks = (noun, records) =>
      createDownloadLinks([state.city, "sites by", noun], [createCsvFile(records)]);
    return createElement(
      "div",
      { class: "columns" },
      createFigure(
        "Sites by category",
        createBarChart(sites_by_category),
        createLinks("category", categoryRecords),
      ),
      createFigure(
        "The brands' long tail",
        createTopDecileNote(sites_by_brand, "brands"),
        createRankSizeChart(sites_by_brand, "brand"),
        createLinks("brand rank", listRanks(sites_by_brand)),
      ),
      createFigure(
        "Sites by region",
        createTopDecileNote(sites_by_region, "regions"),
        createRankSizeChart(sites_by_region, "region"),
        createLinks("region rank", listRanks(sites_by_region)),
      ),
    );
  });
}

export const reset = () => loader.reset();

/** @param {number[]} counts In descending order. */
const listRanks = (counts) => counts.map((sites, index) => ({ rank: index + 1, sites }));

/** @param {string} title @param {Child[]} children */
const createFigure = (title, ...children) =>
  createElement("div", null, createElement("h2", null, title), children);

/** @param {number} x @param {number} y @param {string} text */
const createLabel = (x, y, text, anchor = "middle") =>
  createElement("svg:text", { x, y, "text-anchor": anchor, fill: "#556070" }, text);

/** @param {string} title @param {number} height @param {Child[]} marks */
const createChart = (title, height, ...marks) =>
  createElement(
    "svg:svg",
    { class: "chart", viewBox: `0 0 430 ${height}`, role: "img", "aria-label": title },
    marks,
  );

/** @param {Record<string, number>} counts */
function createBarChart(counts) {
  const entries = Object.entries(counts);
  const scale = 255 / Math.max(...Object.values(counts));
  const description = entries.map(([name, count]) => `${name} ${count}`).join(", ");
  return createChart(
    `Sites by category: ${description}`,
    BAR_SPACING * entries.length,
    entries.map(([name, count], row) => [
      createLabel(115, BAR_SPACING * row + 15, name, "end"),
      createElement("svg:rect", {
        x: 122,
        y: BAR_SPACING * row + 2,
        width: scale * count,
        height: 18,
        fill: COLOURS.shape,
      }),
      createLabel(127 + scale * count, BAR_SPACING * row + 15, formatNumber(count), "start"),
    ]),
  );
}

/** Plot `counts`, which are in descending order, on log-log axes. @param {number[]} counts @param {string} noun */
function createRankSizeChart(counts, noun) {
  const sizes = counts.filter(Boolean);
  /** @param {number} maximum */
  const listTicks = (maximum) =>
    Array.from({ length: Math.floor(Math.log10(maximum)) + 1 }, (_, exponent) => 10 ** exponent);
  /** @param {number} rank */
  const toX = (rank) => 50 + (360 * Math.log(rank)) / Math.log(sizes.length + 1);
  /** @param {number} size */
  const toY = (size) => 220 - (205 * Math.log(size)) / Math.log(sizes[0] + 1);
  const points = sizes.map((size, index) => `${toX(index + 1)},${toY(size)}`).join(" ");
  return createChart(
    `Sites by ${noun}`,
    260,
    listTicks(sizes[0]).map((size) => [
      createElement("svg:path", { d: `M50 ${toY(size)}H410`, stroke: "#dde2e8" }),
      createLabel(44, toY(size) + 4, formatNumber(size), "end"),
    ]),
    listTicks(sizes.length).map((rank) => createLabel(toX(rank), 236, formatNumber(rank))),
    createLabel(230, 254, `Rank of the ${noun}, against its sites (log scales)`),
    createElement("svg:polyline", {
      points,
      fill: "none",
      stroke: COLOURS.shape,
      "stroke-width": 2,
    }),
  );
}

/** @param {number[]} counts In descending order. @param {string} pluralNoun */
function createTopDecileNote(counts, pluralNoun) {
  /** @param {number[]} values */
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const share = sum(counts.slice(0, Math.ceil(counts.length / 10))) / sum(counts);
  return createNote(
    `A tenth of the ${formatNumber(counts.length)} ${pluralNoun} hold ${formatPercent(share)} of the sites.`,
  );
}
