// Candidate sites from typed lines, or from rows that are pasted from a spreadsheet.

import { isLonLat } from "./geometry.js";

const NUMBER = /^[-+−]?\d+([.,]\d+)?°?$/;
const LATITUDE_HEADER = /^(lat|latitude|y)( ?\(.*\))?$/i;
const LONGITUDE_HEADER = /^(lon|lng|long|longitude|x)( ?\(.*\))?$/i;
const NAME_HEADER = /name/i;
const ADDRESS_HEADER = /^((street|full|site) )?address$/i;
const NUMBERED_STREET = /^\d\S* .*\p{L}{2}/u;

/** @typedef {{line: number, name: string | undefined, address: string}} AddressRow */
/** @typedef {{line: number, message: string}} RowError */

/**
 * Return the rows of `text` that have coordinates, those that may have an address instead, and one
 * error for each other row.
 * Without a header row, latitude and longitude are two adjacent numbers, in that order.
 * @param {string} text
 */
export function parseSites(text) {
  /** @type {Site[]} */
  const sites = [];
  /** @type {AddressRow[]} */
  const addressRows = [];
  /** @type {RowError[]} */
  const errors = [];
  /** @type {string[] | undefined} */
  let headers;
  for (const [index, line] of text.split(/\r?\n/).entries()) {
    const cells = splitCells(line);
    if (!cells.some(Boolean)) continue;
    if (isHeaderRow(cells)) {
      headers = cells;
      continue;
    }
    // A single spreadsheet cell can hold both coordinates, as web maps copy them.
    const site = headers
      ? parseRow(cells, headers)
      : (parseRow(cells) ?? parseRow(cells.flatMap((cell) => cell.split(/\s*,\s*/))));
    const { name, address } = parseAddressRow(line, cells, headers);
    if (site) sites.push(site);
    else if (address && isAddress(address)) addressRows.push({ line: index + 1, name, address });
    else
      errors.push({
        line: index + 1,
        message: `No address, or latitude and longitude, in “${line.slice(0, 80)}”.`,
      });
  }
  return { sites, addressRows, errors };
}

/** Return `text` with a row for `site`. @param {string} text @param {Site} site */
export function appendSite(text, { lon, lat }) {
  // An earlier header row may put the columns in another order.
  const hasHeader = text.split(/\r?\n/).map(splitCells).some(isHeaderRow);
  return [text.trimEnd(), hasHeader && "lat, lon", `${lat}, ${lon}`].filter(Boolean).join("\n");
}

/** @param {string[]} cells */
const isHeaderRow = (cells) =>
  findColumn(cells, ADDRESS_HEADER) >= 0 ||
  [LATITUDE_HEADER, LONGITUDE_HEADER].every((header) => findColumn(cells, header) >= 0);

/**
 * Without `headers`, the address is the whole line, unless it is a spreadsheet row that starts with
 * a name and a numbered street.
 * @param {string} line @param {string[]} cells @param {string[]} [headers]
 */
function parseAddressRow(line, cells, headers) {
  if (headers) {
    const column = findColumn(headers, ADDRESS_HEADER);
    const name = cells[findColumn(headers, NAME_HEADER)] ?? (column > 0 ? cells[0] : undefined);
    return { name, address: cells[column] };
  }
  if (/^\D*\t/.test(line) && NUMBERED_STREET.test(cells[1]))
    return { name: cells[0], address: cells[1] };
  return { name: undefined, address: cells.filter(Boolean).join(", ") };
}

/** An address has a house number, and a street name in its first two parts. @param {string} text */
const isAddress = (text) => /\d/.test(text) && /\p{L}{2}/u.test(text.split(",", 2).join());

/** Return the value of the REST parameter `site`. @param {Site} site */
export const formatSite = ({ lat, lon, name }) => `${lat}, ${lon}, ${name}`;

/** @param {string} line */
function splitCells(line) {
  const separator = line.includes("\t") ? "\t" : /\d;|;\s*-?\d/.test(line) ? ";" : ",";
  const cell = new RegExp(`(?:^|${separator}) *(?:"((?:[^"]|"")*)"|([^${separator}]*))`, "g");
  // The leading space keeps an empty first cell from matching with zero length.
  return [...` ${line}`.matchAll(cell)].map(([, quoted, plain]) =>
    (quoted?.replaceAll('""', '"') ?? plain).trim(),
  );
}

/** @param {string[]} headers @param {RegExp} pattern */
const findColumn = (headers, pattern) => headers.findIndex((header) => pattern.test(header));

/** @param {string[]} cells @param {string[]} [headers] @returns {Site | undefined} */
function parseRow(cells, headers) {
  const numbers = cells.map((cell) =>
    NUMBER.test(cell) ? Number.parseFloat(cell.replace(",", ".").replace("−", "-")) : NaN,
  );
  const pairStarts = [...cells.keys()].filter((index) =>
    isLonLat([numbers[index + 1], numbers[index]]),
  );
  // An integer beside the coordinates is an id, so a pair of decimals has priority.
  const decimalStart = pairStarts.find((index) =>
    cells.slice(index, index + 2).every((cell) => /[.,]/.test(cell)),
  );
  const latColumn = headers
    ? findColumn(headers, LATITUDE_HEADER)
    : (decimalStart ?? pairStarts[0]);
  const lonColumn = headers ? findColumn(headers, LONGITUDE_HEADER) : latColumn + 1;
  const [lon, lat] = [numbers[lonColumn], numbers[latColumn]];
  if (!isLonLat([lon, lat])) return undefined;
  const otherCells = cells.filter(
    (cell, column) => cell && column !== latColumn && column !== lonColumn,
  );
  // A typed name can contain commas, but a number starts a spreadsheet's other columns.
  const nameEnd = otherCells.findIndex((cell, index) => index > 0 && NUMBER.test(cell));
  const name =
    cells[findColumn(headers ?? [], NAME_HEADER)] ||
    otherCells.slice(0, nameEnd < 0 ? undefined : nameEnd).join(", ");
  return { lon, lat, name: name || `${lat}, ${lon}` };
}
