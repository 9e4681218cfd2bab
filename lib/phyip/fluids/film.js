// Shows one frame of each flow. Python has drawn the pictures, with a pixel for each cell.
const TEXT = "font-size:0.85rem;margin:0.3rem 0;white-space:pre-line";
const PICTURE = "display:block;min-width:112px;min-height:112px;image-rendering:pixelated;filter:none";

function child(parent, tag, style) {
  const element = parent.appendChild(document.createElement(tag));
  element.style.cssText = style;
  return element;
}

function render({ model, el }) {
  const film = child(el, "div", "display:flow-root");
  film.className = "phyip-film";
  const screens = model.get("flows").map((flow) => {
    // Floats let two low flows stand beside a tall one.
    const screen = child(film, "div", "float:left;margin-right:12px");
    const caption = child(screen, "p", TEXT);
    const panels = child(screen, "div", "display:flex;flex-wrap:wrap;gap:0 4px");
    const images = flow.panels.map(({ label }) => {
      const panel = child(panels, "div", "");
      const image = child(panel, "img", PICTURE);
      child(panel, "p", TEXT).textContent = label;
      return image;
    });
    return { flow, caption, images };
  });
  const draw = () => {
    for (const { flow, caption, images } of screens) {
      const frame = Math.min(model.get("frame"), flow.times.length - 1);
      const ended = frame === flow.times.length - 1 ? ", its last frame" : "";
      caption.textContent = `${flow.title}\nt = ${flow.times[frame].toFixed(2)}${ended}`;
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
