// ipywidgets does not tie a slider's label to its handle or to its readout, so a screen reader would name neither.
new MutationObserver(() => {
  for (const handle of document.querySelectorAll(".widget-slider .noUi-handle:not([aria-label])")) {
    const slider = handle.closest(".widget-slider");
    const name = slider.querySelector("label").textContent;
    if (!name) continue;
    handle.setAttribute("aria-label", name);
    slider.querySelector(".widget-readout").setAttribute("aria-label", `${name}, as a number`);
  }
}).observe(document.documentElement, { childList: true, subtree: true });
