// A drop zone with a file field, which uploads its files and shows the progress.

import { createButton, createElement, createProgress, getElement } from "../dom.js";
import { Loader } from "../loader.js";
import { uploadFiles } from "../upload_client.js";

/** @param {string} selector A `.drop-zone`. @param {(upload: Upload) => void} handleUpload */
export function createFileChooser(selector, handleUpload) {
  const zone = getElement(selector);
  /** @type {HTMLInputElement} */
  const input = getElement(`${selector} input`);
  const loader = new Loader(zone.appendChild(createElement("div", null)));

  /** @param {File[]} files */
  function sendFiles(files, hasDirectory = false) {
    if (!files.length) return;
    const progress = createProgress(`Sending ${files.map(({ name }) => name).join(", ")}`);
    loader.reset();
    loader.load(
      null,
      async (signal) => {
        if (hasDirectory) throw new Error("A directory cannot be sent. Choose a zip of it.");
        handleUpload(await uploadFiles(files, progress.setShare, signal));
        return null;
      },
      [progress.element, createButton("Stop", () => loader.reset())],
    );
  }

  input.addEventListener("change", () => {
    sendFiles([...(input.files ?? [])]);
    input.value = "";
  });
  zone.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("active");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("active"));
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("active");
    const { files = [], items = [] } = event.dataTransfer ?? {};
    sendFiles(
      [...files],
      [...items].some((item) => item.webkitGetAsEntry()?.isDirectory),
    );
  });
  return loader;
}

// A browser would replace the page with a file that misses its drop zone.
addEventListener("dragover", (event) => {
  if (event.defaultPrevented || !event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  event.dataTransfer.dropEffect = "none";
});
