// The user's datasets in a city: their list, and the jobs that add and remove one.

import { ApiError, buildUrl, getCityPath, getJson, sendJson, sendRequest } from "../api.js";
import {
  createButton,
  createElement,
  createNote,
  createProgress,
  createTable,
  getCityName,
  getElement,
} from "../dom.js";
import { formatNumber } from "../format.js";
import { Loader } from "../loader.js";
import * as map from "../map.js";
import { getState, navigate } from "../state.js";
import { loadValue, saveValue } from "../tab_storage.js";
import { deleteUpload, waitForJob } from "../upload_client.js";
import { createFileChooser } from "./file_chooser.js";
import { buildOptions, createDraft, getDraft, setDraft } from "./upload_draft.js";
import { closeForm, getReview, openForm } from "./upload_form.js";
import { replaceOptionNames } from "./upload_labels.js";

const listLoader = new Loader(getElement("#datasets"));
const writeElement = getElement("#write-status");
const writeLoader = new Loader(writeElement);
/** The id of the listed city if the server allows writes, and otherwise empty. */
let writableCity = "";
let isWriting = false;

/** @param {State} state */
export function render({ city }) {
  listLoader.load(city, async (signal) => {
    /** @type {[DatasetList, unknown]} */
    const [{ datasets, allow_writes: allowWrites }] = await Promise.all([
      getJson(getCityPath(city, "datasets"), {}, signal),
      map.loadCity({ city }, signal),
    ]);
    signal.throwIfAborted();
    writableCity = allowWrites ? city : "";
    const write = loadValue("write");
    if (write && allowWrites && !isWriting) runWrite(write);
    updatePhase();
    return [
      createElement("h2", null, `Your data in ${getCityName(city)}`),
      datasets.length
        ? createDatasetTable(datasets, allowWrites)
        : createNote("There is none yet."),
      !allowWrites && createReadOnlyNote(),
    ];
  });
}

export function reset() {
  listLoader.reset();
  if (!isWriting) writeLoader.reset();
  writableCity = "";
  updatePhase();
}

/** Show the file chooser, the draft's form, or only a running write. */
function updatePhase() {
  const phase = !writableCity || isWriting ? "none" : getDraft() ? "draft" : "choose";
  getElement("#new-upload").hidden = phase !== "choose";
  getElement("#datasets").hidden = phase === "draft";
  getElement("#mapping").hidden = getElement("#review-pane").hidden = phase !== "draft";
  closeForm();
  if (phase === "draft") openForm(writableCity, getCityName(writableCity));
}

/** @param {DatasetList["datasets"]} datasets @param {boolean} allowWrites */
function createDatasetTable(datasets, allowWrites) {
  const rows = datasets.map(({ name, kind, rows: rowCount, measures }) => {
    const button = createButton("Remove", () => removeDataset(name));
    button.ariaLabel = `Remove ${name}`;
    const description = kind === "stores" ? "Store list" : `Region data: ${measures.join(", ")}`;
    const cells = [[name, createElement("small", null, description)], formatNumber(rowCount)];
    return allowWrites ? [...cells, button] : cells;
  });
  return createTable(["Dataset", "Rows", ...(allowWrites ? ["Action"] : [])], rows);
}

const createReadOnlyNote = () =>
  createElement(
    "p",
    null,
    "This server only reads. To add or remove store lists and region data here, restart it as ",
    createElement("code", null, "sitekg serve --allow-writes"),
    ".",
  );

/** @param {string} name */
function removeDataset(name) {
  const city = writableCity;
  const question = `Remove “${name}” from ${getCityName(city)}? Only its file can restore it.`;
  if (isWriting || !confirm(question)) return;
  const url = buildUrl(getCityPath(city, "datasets"), { name });
  runWrite({ message: `Removed “${name}” from ${getCityName(city)}.` }, async (signal) =>
    (await sendRequest(url, signal, { method: "DELETE" })).json(),
  );
}

/** @param {Event} event */
function commitDraft(event) {
  event.preventDefault();
  const [draft, review, city] = [getDraft(), getReview(), writableCity];
  if (!draft || !review) return;
  const { name, added, matched, replaced_rows: replacedRows } = review.summary;
  const counts =
    draft.kind === "stores"
      ? `${formatNumber(added)} new and ${formatNumber(matched)} matched stores`
      : Object.keys(review.values).join(", ");
  const action = replacedRows === null ? `Added “${name}” to` : `Replaced “${name}” in`;
  const message = `${action} ${getCityName(city)}: ${counts}.`;
  const options = { ...buildOptions(draft), replace: replacedRows !== null };
  runWrite({ message, city, brand: review.brands[0], isCommit: true }, (signal) =>
    sendJson(getCityPath(city, "datasets"), options, signal),
  );
}

/**
 * Start a job unless `write` has one, and show its progress. It is followed across views and reloads.
 * @param {Write} write @param {(signal: AbortSignal) => Promise<Job>} [startJob]
 */
function runWrite(write, startJob) {
  const progress = createProgress("Starting");
  const followJob = async (/** @type {AbortSignal} */ signal) => {
    isWriting = true;
    updatePhase();
    writeElement.focus();
    try {
      write.jobId ??= (await startJob?.(signal))?.id;
      saveValue("write", write);
      const job = await waitForJob(write.jobId ?? "", progress.setLabel, signal);
      saveValue("write", null);
      if (write.isCommit && !job.error) setDraft(null);
      // This resets the view, which keeps the write's status while `isWriting` holds.
      dispatchEvent(new Event("datasetschange"));
      if (job.error)
        return createElement("p", { class: "error", role: "alert" }, replaceOptionNames(job.error));
      return createSuccessNote(write);
    } catch (error) {
      if (error instanceof ApiError && error.status) saveValue("write", null);
      throw error;
    } finally {
      isWriting = false;
      updatePhase();
    }
  };
  writeLoader.reset();
  writeLoader.load(null, followJob, progress.element);
}

/** @param {Write} write */
function createSuccessNote({ message, city, brand }) {
  const rankBrand = () => navigate({ tab: "map", city, brand, like: "", category: "", as_of: "" });
  return createElement(
    "div",
    { class: "success", role: "status" },
    createElement("p", null, message),
    brand && getState().city === city && createButton(`Rank regions for ${brand}`, rankBrand),
  );
}

function deleteDraft() {
  for (const upload of [getDraft()?.upload, getDraft()?.geometry]) deleteUpload(upload);
  setDraft(null);
}

for (const kind of ["stores", "region-data"]) {
  createFileChooser(`#${kind}-chooser`, (upload) => {
    deleteDraft();
    setDraft(createDraft(upload, kind));
    if (!isWriting) writeLoader.reset();
    updatePhase();
    getElement("#upload-name").focus();
  });
}
getElement("#cancel-upload").addEventListener("click", () => {
  deleteDraft();
  writeLoader.reset();
  updatePhase();
  getElement("#stores-chooser input").focus();
});
getElement("#confirmation").addEventListener("submit", commitDraft);
