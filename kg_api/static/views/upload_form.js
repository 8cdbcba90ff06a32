// The form of an upload. Every change starts a dry run, whose review is what can be confirmed.

import { buildUrl, getCityPath, RequestSeries, sendJson } from "../api.js";
import { createElement, createOption, createProgress, getElement, setChildren } from "../dom.js";
import { formatNumber } from "../format.js";
import { renderError } from "../loader.js";
import * as map from "../map.js";
import { updateSuggestions } from "../name_suggestions.js";
import { deleteUpload, waitForJob } from "../upload_client.js";
import { createFileChooser } from "./file_chooser.js";
import { renderColumns } from "./upload_columns.js";
import { buildOptions, getDraft, updateDraft } from "./upload_draft.js";
import { replaceOptionNames } from "./upload_labels.js";
import { renderReview } from "./upload_review.js";

const TYPING_DELAY_MS = 500;
/** The fields that change the file's headers, which voids the mapping of its columns. */
const LAYOUT_FIELDS = ["kind", "sheet", "encoding"];

/** @type {HTMLFormElement} */
const mappingForm = getElement("#mapping");
/** @type {HTMLFormElement} */
const confirmForm = getElement("#confirmation");
const confirmButton = getElement("#confirm");
const dryRuns = new RequestSeries();
/** @type {{city: string, name: string} | null} */
let target = null;
/** The review of the draft as it stands, or null. @type {Review | null} */
let currentReview = null;
/** The server runs one dry run of this page at a time, and none that is outdated. @type {Promise<Job> | undefined} */
let runningJob;
let restoreCamera = () => {};

export const getReview = () => currentReview;

/** @returns {HTMLInputElement[]} */
const listFields = () =>
  /** @type {HTMLInputElement[]} */ ([...document.querySelectorAll("[data-view=data] [name]")]);

/** Fill in the form, and review the draft against a city. @param {string} city @param {string} name */
export function openForm(city, name) {
  const draft = getDraft();
  if (!draft) return;
  target = { city, name };
  restoreCamera = map.saveCamera();
  getElement("#upload-name").textContent = draft.upload.name;
  for (const field of listFields()) {
    if (field.type === "radio") field.checked = field.value === draft.kind;
    else if (field.type === "checkbox") field.checked = !!draft.fields[field.name];
    else field.value = draft.fields[field.name] ?? "";
  }
  renderColumns(draft, null);
  startDryRun(0);
}

export function closeForm() {
  dryRuns.createSignal();
  geometryLoader.reset();
  if (target) restoreCamera();
  target = currentReview = null;
  confirmButton.ariaDisabled = "true";
  for (const details of mappingForm.querySelectorAll("details")) details.open = false;
  showReview(null);
}

/** @param {number} delayMs */
async function startDryRun(delayMs) {
  const draft = getDraft();
  if (!draft || !target) return;
  const { city } = target;
  const signal = dryRuns.createSignal();
  const progress = createProgress("Checking the file");
  currentReview = null;
  mappingForm.dataset.kind = draft.kind;
  getElement("#geometry-chooser").hidden = !!draft.geometry;
  getElement("#geometry-file").hidden = !draft.geometry;
  getElement("#geometry-name").textContent = draft.geometry?.name ?? "";
  getElement("#review").ariaBusy = confirmButton.ariaDisabled = "true";
  setChildren(getElement("#review-status"), progress.element);
  try {
    await new Promise((resolve) => setTimeout(resolve, delayMs));
    await Promise.allSettled([runningJob]);
    signal.throwIfAborted();
    runningJob = requestDryRun(city, draft, progress.setLabel);
    const job = await runningJob;
    signal.throwIfAborted();
    if (job.error) throw new Error(job.error);
    showDryRun(/** @type {DryRun} */ (job.result), draft, city);
  } catch (error) {
    if (signal.aborted) return;
    showReview(null);
    setChildren(
      getElement("#review-status"),
      renderError(error, () => startDryRun(0)),
    );
  }
}

/** @param {string} city @param {Draft} draft @param {(step: string) => void} reportStep */
async function requestDryRun(city, draft, reportStep) {
  const { signal } = new AbortController();
  const url = buildUrl(getCityPath(city, "datasets"), { dry_run: true });
  /** @type {Job} */
  const { id } = await sendJson(url, buildOptions(draft), signal);
  return waitForJob(id, reportStep, signal);
}

/** @param {DryRun} dryRun @param {Draft} draft @param {string} city */
function showDryRun({ table, sheets, review, error }, draft, city) {
  renderColumns(draft, table);
  getElement("#geometry").hidden = !draft.geometry && !!table && table.source !== "table";
  setChildren(
    getElement("#sheets"),
    sheets.map((sheet) => createOption(sheet)),
  );
  if (/--(sheet|crs|encoding|decimal|match-radius)/.test(error ?? "") || sheets.length > 1)
    getElement("#reading-options").setAttribute("open", "");
  currentReview = review;
  map.clearOverlays();
  showReview(review && renderReview(review, draft, city));
  const replacedRows = review?.summary.replaced_rows ?? null;
  setChildren(
    getElement("#replacement"),
    replacedRows !== null &&
      `This replaces the dataset “${review?.summary.name}” and its ${formatNumber(replacedRows)} rows. To keep both, give another name.`,
  );
  confirmButton.textContent = `${replacedRows === null ? "Add to" : "Replace in"} ${target?.name}`;
  confirmButton.ariaDisabled = String(!review);
  setChildren(
    getElement("#review-status"),
    error
      ? createElement("p", { class: "error" }, replaceOptionNames(error))
      : createElement("p", { class: "muted" }, "Nothing changes until you confirm."),
  );
}

/** @param {{outcomes: Child, notes: Child} | null} content */
function showReview(content) {
  if (!content) {
    map.clearOverlays();
    setChildren(getElement("#replacement"));
  }
  setChildren(getElement("#review"), content?.outcomes);
  setChildren(getElement("#review-notes"), content?.notes);
  getElement("#review").ariaBusy = "false";
}

/** @param {Event} event */
function handleInput(event) {
  const field = /** @type {HTMLInputElement} */ (event.target);
  const { name, type, value } = field;
  if (type === "file") return;
  if (LAYOUT_FIELDS.includes(name)) updateDraft({ columns: {}, measures: null });
  if (name === "kind") updateDraft({ kind: value });
  else if (name) {
    const text = type === "checkbox" && !field.checked ? "" : value;
    updateDraft({ fields: { ...getDraft()?.fields, [name]: text } });
  }
  if (name === "brand" || name === "category")
    updateSuggestions(getElement(`#upload-${name}-names`), name, value);
  startDryRun(type === "text" || type === "number" ? TYPING_DELAY_MS : 0);
}

/** @param {Upload | undefined} geometry */
function setGeometry(geometry) {
  deleteUpload(getDraft()?.geometry);
  updateDraft({ geometry, columns: {} });
  startDryRun(0);
  getElement(geometry ? "#remove-geometry" : "#geometry-chooser input").focus();
}

const geometryLoader = createFileChooser("#geometry-chooser", setGeometry);
getElement("#remove-geometry").addEventListener("click", () => setGeometry(undefined));
mappingForm.addEventListener("input", handleInput);
mappingForm.addEventListener("submit", (event) => event.preventDefault());
confirmForm.addEventListener("input", handleInput);
