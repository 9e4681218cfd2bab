// What the pages do beyond their theme. Each page can be read without it.
(() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

  /** Follow the device until the reader chooses. The theme's own "auto" would leave a page without scripts no colours. */
  function followDevice() {
    const root = document.documentElement.dataset;
    root.mode = localStorage.getItem("mode") || "auto";
    if (root.mode === "auto") root.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  }

  /** A link to a card opens it, even if the ledger's filter has hidden it. */
  function openTarget() {
    const card = document.getElementById(location.hash.slice(1));
    if (!card?.matches(".phyip-claim")) return;
    if (card.hidden) document.querySelector(".phyip-filter input").click();
    card.open = true;
    card.scrollIntoView();
  }

  function filterByVerdict({ target: { value } }) {
    for (const card of all(".phyip-claim")) card.hidden = Boolean(value) && card.dataset.verdict !== value;
    for (const section of all("section:has(> .phyip-claim)")) {
      section.hidden = all(".phyip-claim", section).every((card) => card.hidden);
    }
  }

  function enlarge(image) {
    const dialog = make("dialog", { className: "phyip-enlarged", ariaLabel: "Enlarged figure" });
    const pane = make("div", { tabIndex: 0 });
    pane.append(make("img", { src: image.src, alt: image.alt }));
    dialog.append(make("button", { type: "button", textContent: "Close" }), pane);
    dialog.addEventListener("click", () => dialog.close());
    dialog.addEventListener("close", () => dialog.remove());
    document.body.append(dialog);
    dialog.showModal();
  }

  function offerLargerView(image) {
    const button = make("button", { type: "button", className: "phyip-enlarge", ariaLabel: `Enlarge: ${image.alt}` });
    button.addEventListener("click", () => enlarge(image));
    image.replaceWith(button);
    button.append(image);
  }

  /** On a phone, columns of sentences shrink to one word a line. This marks such tables and cells for phyip.css. */
  function markSentences(table) {
    const words = (cell) => (cell.textContent.match(/[A-Za-z]{2,}/g) ?? []).length;
    const columns = [...table.tHead.rows[0].cells].map((cell) => cell.textContent.trim());
    const cells = all("td", table);
    if (!columns.slice(1).every(Boolean)) return;
    const prose = columns.length < 6 && cells.some((cell) => cell.cellIndex > 0 && words(cell) > 7);
    table.classList.toggle("phyip-prose", prose);
    for (const cell of cells) {
      if (prose && columns.length > 2) cell.dataset.column = columns[cell.cellIndex];
      cell.classList.toggle("phyip-wordy", words(cell) > 3);
    }
  }

  /** A table that is wider than the page says so, keeps its first column in view, and scrolls by keyboard. */
  function cueScrolling(pane) {
    const cue = make("p", { className: "phyip-cue", textContent: "Scroll sideways for more →", hidden: true });
    pane.before(cue);
    const update = () => {
      pane.classList.remove("phyip-scrolls");
      pane.classList.toggle("phyip-scrolls", pane.scrollWidth > pane.clientWidth + 1);
      cue.hidden = pane.scrollWidth <= pane.clientWidth + 1;
      pane.tabIndex = cue.hidden ? -1 : 0;
    };
    const observer = new ResizeObserver(() => requestAnimationFrame(update));
    for (const element of [pane, pane.querySelector("table")]) observer.observe(element);
  }

  function defineQuery(results) {
    const query = (new URLSearchParams(location.search).get("q") ?? "").trim();
    const term = GLOSSARY.find(({ forms }) => new RegExp(`^${forms}$`, "i").test(query));
    if (!term) return;
    const box = make("p", { className: "phyip-answer" });
    box.append(make("a", { href: term.href, textContent: term.title }), `: ${term.text}`);
    results.before(box);
  }

  followDevice();
  addEventListener("hashchange", openTarget);
  addEventListener("DOMContentLoaded", () => {
    all(".phyip-figure > img").forEach(offerLargerView);
    all(".bd-article table:has(thead)").forEach(markSentences);
    all(".phyip-table, .pst-scrollable-table-container").forEach(cueScrolling);
    all("#search-results").forEach(defineQuery);
    document.querySelector(".phyip-filter")?.addEventListener("change", filterByVerdict);
    openTarget();
  });
})();
