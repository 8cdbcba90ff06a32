// Requests that write: sending files, and starting and following background jobs.

import { ApiError, checkResponse, getJson, resolveUrl, sendJson, sendRequest } from "./api.js";

const MIN_POLL_DELAY_MS = 100;
const MAX_POLL_DELAY_MS = 600;

/**
 * Send one file with its sidecar files. The server checks their sizes before any content is sent.
 * @param {File[]} files @param {(share: number) => void} reportProgress @param {AbortSignal} signal
 * @returns {Promise<Upload>}
 */
export async function uploadFiles(files, reportProgress, signal) {
  const declaration = { files: files.map(({ name, size }) => ({ name, size })) };
  /** @type {Upload} */
  const upload = await sendJson("v1/uploads", declaration, signal);
  const totalBytes = files.reduce((sum, file) => sum + file.size, 0) || 1;
  let sentBytes = 0;
  try {
    for (const [index, file] of files.entries()) {
      /** @param {number} byteCount */
      const reportBytes = (byteCount) => reportProgress((sentBytes + byteCount) / totalBytes);
      await putFile(`v1/uploads/${upload.id}/files/${index}`, file, reportBytes, signal);
      sentBytes += file.size;
    }
  } catch (error) {
    deleteUpload(upload);
    throw error;
  }
  return upload;
}

/** A failure is ignored, since the upload then expires. @param {Upload | undefined} upload */
export function deleteUpload(upload) {
  if (!upload) return;
  const { signal } = new AbortController();
  sendRequest(`v1/uploads/${upload.id}`, signal, { method: "DELETE" }).catch(() => {});
}

/**
 * Return the job once it has succeeded or failed.
 * @param {string} jobId @param {(step: string) => void} reportStep @param {AbortSignal} signal
 */
export async function waitForJob(jobId, reportStep, signal) {
  for (let delayMs = MIN_POLL_DELAY_MS; ; delayMs = Math.min(1.3 * delayMs, MAX_POLL_DELAY_MS)) {
    await new Promise((resolve) => setTimeout(resolve, delayMs));
    /** @type {Job} */
    const job = await getJson(`v1/jobs/${jobId}`, {}, signal);
    if (job.status === "succeeded" || job.status === "failed") return job;
    reportStep(job.steps.at(-1) ?? "Waiting for other jobs");
  }
}

/**
 * Unlike `fetch`, XMLHttpRequest reports the progress of a request's body.
 * @param {string} url @param {File} file @param {(byteCount: number) => void} reportBytes
 * @param {AbortSignal} signal
 */
async function putFile(url, file, reportBytes, signal) {
  signal.throwIfAborted();
  const request = new XMLHttpRequest();
  request.open("PUT", resolveUrl(url));
  request.upload.addEventListener("progress", (event) => reportBytes(event.loaded));
  signal.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => {
    request.addEventListener("loadend", resolve);
    request.send(file);
  });
  signal.throwIfAborted();
  if (!request.status)
    throw new ApiError(`${file.name} could not be sent. Check the file and the server.`, 0);
  await checkResponse(new Response(request.responseText || null, { status: request.status }));
}
