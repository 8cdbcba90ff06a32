// Values that last for the browser tab. Where site data is blocked, a reload loses them.

/** @param {string} name */
const buildKey = (name) => `sitekg ${name} ${location.pathname}`;

/** Return the value saved under `name`, or null. @param {string} name */
export function loadValue(name) {
  try {
    return JSON.parse(sessionStorage.getItem(buildKey(name)) ?? "null");
  } catch {
    return null;
  }
}

/** @param {string} name @param {unknown} value */
export function saveValue(name, value) {
  try {
    sessionStorage.setItem(buildKey(name), JSON.stringify(value));
  } catch {
    // The caller still has the value in memory.
  }
}
