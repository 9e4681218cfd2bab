// Shows one frame of each flow. Python has drawn the pictures.
const TEXT = "font-size:0.85rem;margin:0.3rem 0;white-space:pre-line";

function child(parent, tag, style) {
  const element = parent.appendChild(document.createElement(tag));
  element.style.cssText = style;
  return element;
}

function render({ model, el }) {
  const across = model.get("side_by_side");
  const row = child(el, "div", "display:flex;flex-wrap:wrap;gap:0.5rem 1.5rem");
  row.className = "phyip-film";
  const screens = model.get("flows").map((flow) => {
    const screen = child(row, "div", "");
    const caption = child(screen, "p", TEXT);
    const panels = child(screen, "div", `display:flex;gap:4px;flex-direction:${across ? "row" : "column"}`);
    const images = flow.panels.map(({ label }) => {
      const panel = child(panels, "div", "");
      const image = child(panel, "img", `display:block;height:${across ? 110 : 140}px;image-rendering:pixelated;filter:none`);
      if (across) child(panel, "p", TEXT).textContent = label;
      return image;
    });
    return { flow, caption, images };
  });
  const draw = () => {
    const frame = model.get("frame");
    for (const { flow, caption, images } of screens) {
      caption.textContent = `${flow.title}\nt = ${flow.times[frame].toFixed(2)}`;
      flow.panels.forEach(({ label, pictures }, index) => {
        images[index].src = pictures[frame];
        images[index].alt = `${label} in frame ${frame}: ${flow.title}`;
      });
    }
  };
  model.on("change:frame", draw);
  draw();
}

export default { render };
