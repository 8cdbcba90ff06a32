// The HTTP client. Every request takes the `AbortSignal` that cancels it once it is outdated.

export class ApiError extends Error {
  /** @param {string} message @param {number} status The HTTP status, or 0 for no response. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} city @param {string} resource */
export const getCityPath = (city, resource) => `v1/cities/${encodeURIComponent(city)}/${resource}`;

/** Empty values are omitted, and an array repeats its key. @param {string} path @param {QueryParameters} parameters */
export function buildUrl(path, parameters) {
  const search = new URLSearchParams();
  for (const [name, values] of Object.entries(parameters)) {
    for (const value of [values].flat()) if (value) search.append(name, String(value));
  }
  return `${path}?${search}`;
}

/**
 * Return a successful response, or throw an `ApiError` with the server's explanation.
 * @param {string} url @param {AbortSignal} signal @param {RequestInit} options
 */
export async function sendRequest(url, signal, options = {}) {
  const response = await fetch(resolveUrl(url), { ...options, signal }).catch(() => null);
  signal.throwIfAborted();
  if (!response) throw new ApiError("The server did not answer. Check that it is running.", 0);
  return checkResponse(response);
}

/** `fetch` refuses a relative URL on a page whose own URL holds credentials. @param {string} url */
export const resolveUrl = (url) => new URL(url, location.origin + location.pathname);

/** Return `response` if it is successful, or throw an `ApiError`. @param {Response} response */
export async function checkResponse(response) {
  if (response.ok) return response;
  if (response.status === 401) throw new ApiError("Reload the page to log in again.", 401);
  const problem = await response.json().catch(() => null);
  const message = problem?.detail ?? `The server answered with status ${response.status}.`;
  throw new ApiError(message, response.status);
}

/**
 * POST `body` as JSON, and return the JSON response.
 * @template T
 * @param {string} url @param {unknown} body @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
export async function sendJson(url, body, signal) {
  const headers = { "Content-Type": "application/json" };
  const options = { method: "POST", body: JSON.stringify(body), headers };
  return (await sendRequest(url, signal, options)).json();
}

/**
 * @template T
 * @param {string} path @param {QueryParameters} parameters @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
export async function getJson(path, parameters, signal) {
  const body = await (await sendRequest(buildUrl(path, parameters), signal)).json();
  signal.throwIfAborted();
  return body;
}

/**
 * Request a resource of the state's city, in the build that `state.as_of` selects.
 * @template T
 * @param {State} state @param {string} resource @param {QueryParameters} parameters
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
export const getCityJson = (state, resource, parameters, signal) =>
  getJson(getCityPath(state.city, resource), { as_of: state.as_of, ...parameters }, signal);

/** Holds the controller of the latest request in a series. */
export class RequestSeries {
  #controller = new AbortController();

  /** Abort the previous request, and return the signal for the next. */
  createSignal() {
    this.#controller.abort();
    this.#controller = new AbortController();
    return this.#controller.signal;
  }
}
