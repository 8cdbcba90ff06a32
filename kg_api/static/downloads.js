// Download links that name their file, and show progress and errors in the page.

import { sendRequest } from "./api.js";
import { createElement, getElement } from "./dom.js";
import { Loader } from "./loader.js";

/**
 * @param {string[]} nameParts The words of each file's name.
 * @param {DownloadFile[]} files
 */
export function createDownloadLinks(nameParts, files) {
  const stem = nameParts
    .join(" ")
    .toLowerCase()
    .match(/[\p{L}\p{M}\p{N}]+/gu)
    ?.join("-");
  const statusElement = createElement("div", null);
  const links = files.map(({ label, url = "#", suffix, options, createContent }) => {
    const loader = new Loader(statusElement.appendChild(createElement("div", null)));
    /** @param {Event} event */
    const click = (event) => {
      event.preventDefault();
      loader.load(
        url,
        async (signal) => {
          const blob = createContent
            ? new Blob([createContent()])
            : await (await sendRequest(url, signal, options)).blob();
          saveBlob(blob, stem + suffix);
          loader.reset();
          return null;
        },
        `Preparing ${stem}${suffix}…`,
      );
    };
    return createElement("a", { href: url, click }, label);
  });
  return [createElement("p", { class: "downloads" }, "Download:", links), statusElement];
}

/**
 * Return a CSV file of records that the page already has. An array becomes one cell.
 * @param {Record<string, Cell>[]} records @returns {DownloadFile}
 */
export function createCsvFile(records, label = "CSV", suffix = ".csv") {
  const createContent = () => {
    const rows = [Object.keys(records[0] ?? {}), ...records.map(Object.values)];
    // Excel needs the byte order mark to decode the file as UTF-8.
    return `\ufeff${rows.map((row) => `${row.map(formatCsvCell).join(",")}\r\n`).join("")}`;
  };
  return { label, suffix, createContent };
}

/** @param {GeoJSON.Feature[]} features @returns {DownloadFile} */
export const createGeoJsonFile = (features) => ({
  label: "GeoJSON",
  suffix: ".geojson",
  createContent: () =>
    JSON.stringify({
      type: "FeatureCollection",
      credit: getElement("#credit").textContent,
      features,
    }),
});

/** Text that a spreadsheet would evaluate gets an apostrophe, as in the server's CSV. @param {Cell} cell */
function formatCsvCell(cell) {
  if (typeof cell === "number") return String(cell);
  const text = [cell ?? ""].flat().join("; ");
  return `"${text.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replaceAll('"', '""')}"`;
}

/** @param {Blob} blob @param {string} fileName */
function saveBlob(blob, fileName) {
  const href = URL.createObjectURL(blob);
  createElement("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
