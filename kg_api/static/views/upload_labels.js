// The page's names for column roles and options, and their use in the readers' messages.

/** @type {Record<string, string>} */
export const ROLE_LABELS = {
  region: "Region name or code",
  region_id: "Region id",
  geometry_key: "Key in the outlines",
  lat: "Latitude",
  lon: "Longitude",
  location: "Point (lat, lon or WKT)",
  lon_lat: "Point (lon, lat)",
  x: "X or easting",
  y: "Y or northing",
  name: "Store name",
  brand: "Brand",
  store_id: "Store id",
  status: "Status",
  category: "Category",
  address: "Address",
  closed_flag: "Is closed",
  open_flag: "Is open",
  closing_date: "Closing date",
};

/** The field that stands for each command-line option. @type {Record<string, string>} */
const OPTION_LABELS = {
  brand: "Brand of every row",
  category: "Category of every row",
  complete: "This is the whole chain",
  matches: "Download",
  "match-radius": "Match radius",
  name: "Dataset name",
  column: "Columns",
  count: "Count",
  mean: "Mean",
  geometry: "Outlines",
  sheet: "Sheet or layer",
  crs: "Coordinate system",
  encoding: "Encoding",
  decimal: "Decimal mark",
};

/** Return a reader's message with the page's fields instead of command-line options. @param {string} text */
export const replaceOptionNames = (text) =>
  text
    .replace(/(?<=^|\s)--column (\w+)=(?:HEADER|FIELD)?( (?=--column))?/g, (match, role, space) =>
      Object.hasOwn(ROLE_LABELS, role)
        ? `the column for “${ROLE_LABELS[role]}”${space ? " and " : ""}`
        : match,
    )
    .replace(/ with --count NAME or --mean NAME, as in .*/, ", and choose --count or --mean.")
    .replace("--complete says that the list is the whole chain", "you tick --complete")
    .replace(/(?<=^|\s)--([a-z-]+)(?: (?:COLUMN|NAME)\b)?/g, (match, option) =>
      Object.hasOwn(OPTION_LABELS, option) ? `“${OPTION_LABELS[option]}”` : match,
    );
