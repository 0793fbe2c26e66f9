"use strict";

// A button with `data-file` saves that file of the study's folder, from the copy in the page.

const downloads = embedded("files");

function showDownloads() {
  for (const button of all("[data-file]")) {
    button.disabled = !(button.dataset.file in downloads);
    button.title = button.disabled ? `Too large for the page. The study's folder has ${button.dataset.file}.` : button.dataset.file;
  }
}

addEventListener("click", async ({ target }) => {
  const file = target.closest("[data-file]")?.dataset.file;
  if (!file) return;
  const content = new Blob([await unpacked(downloads[file]).blob()], { type: "application/octet-stream" });
  const link = Object.assign(element("a"), { href: URL.createObjectURL(content), download: file.split("/").at(-1) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
});
