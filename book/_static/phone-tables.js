// On a phone, columns of sentences shrink to one word a line. This marks such tables and cells for phyip.css.
addEventListener("DOMContentLoaded", () => {
  const words = (cell) => (cell.textContent.match(/[A-Za-z]{2,}/g) ?? []).length;
  for (const table of document.querySelectorAll(".bd-article table:has(thead)")) {
    const columns = [...table.tHead.rows[0].cells].map((cell) => cell.textContent.trim());
    const cells = [...table.querySelectorAll("td")];
    if (!columns.slice(1).every(Boolean)) continue;
    const prose = columns.length < 6 && cells.some((cell) => cell.cellIndex > 0 && words(cell) > 7);
    table.classList.toggle("phyip-prose", prose);
    for (const cell of cells) {
      if (prose && columns.length > 2) cell.dataset.column = columns[cell.cellIndex];
      cell.classList.toggle("phyip-wordy", words(cell) > 3);
    }
  }
});
