// Shows one frame of each flow. Python has drawn the pictures.
const FIELDS = { density: "Density", velocity: "Upward velocity" };

function render({ model, el }) {
  const row = el.appendChild(document.createElement("div"));
  row.className = "phyip-film";
  row.style.cssText = "display:flex;flex-wrap:wrap;gap:0.5rem 1.5rem";
  const panels = model.get("flows").map((flow) => {
    const panel = row.appendChild(document.createElement("div"));
    const caption = panel.appendChild(document.createElement("p"));
    caption.style.cssText = "font-size:0.85rem;margin:0.3rem 0;white-space:pre-line";
    const images = Object.keys(FIELDS).map((field) => {
      const image = panel.appendChild(document.createElement("img"));
      image.style.cssText = "display:block;height:140px;margin-bottom:4px;image-rendering:pixelated;filter:none";
      return [field, image];
    });
    return { flow, caption, images };
  });
  const draw = () => {
    const frame = model.get("frame");
    for (const { flow, caption, images } of panels) {
      caption.textContent = `${flow.title}\nt = ${flow.times[frame].toFixed(2)}`;
      for (const [field, image] of images) {
        image.src = flow[field][frame];
        image.alt = `${FIELDS[field]} in frame ${frame}: ${flow.title}`;
      }
    }
  };
  model.on("change:frame", draw);
  draw();
}

export default { render };
