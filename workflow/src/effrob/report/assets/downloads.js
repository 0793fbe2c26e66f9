"use strict";

// A button with `data-file` saves that file of the study's folder, from the copy in the page.
// The PNG files are the pictures that a reader without scripts sees, so the page holds them once.

const downloads = new Map([
  ...Object.entries(embedded("files")).map(([file, text]) => [file, () => unpacked(text).blob()]),
  ...all("[data-picture]").map(({ dataset, src }) => [dataset.picture, () => fromBase64(src.split(",")[1])]),
]);

function showDownloads() {
  for (const button of all("[data-file]")) {
    button.disabled = !downloads.has(button.dataset.file);
    button.title = button.disabled ? `Too large for the page. The study's folder has ${button.dataset.file}.` : button.dataset.file;
  }
}

addEventListener("click", async ({ target }) => {
  const file = target.closest("[data-file]")?.dataset.file;
  if (!file) return;
  const content = new Blob([await downloads.get(file)()], { type: "application/octet-stream" });
  const link = Object.assign(element("a"), { href: URL.createObjectURL(content), download: file.split("/").at(-1) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
});
