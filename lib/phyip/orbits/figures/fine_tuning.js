// A fine-tune, step by step. `observer_live.fine_tuning` makes the data, in which every place lies within ±1.
const ARROW = 0.5; // the length of a force of 1

/** A square picture under a title, with y pointing up once `place` has mapped it. */
function panel(parent, title, description) {
  const cell = add(parent, "div");
  add(cell, "strong", {}, title);
  const picture = add(cell, "svg", { viewBox: "-130 -130 260 260", role: "img", "aria-label": description });
  return { picture, note: add(cell, "span") };
}

const place = ([x, y]) => [100 * x, -100 * y];

/** The path of an arrow from each position. */
function arrows(positions, vectors) {
  const arrow = (position, index) => {
    const [x, y] = place(position);
    const [dx, dy] = place(vectors[index]).map((length) => ARROW * length);
    const angle = Math.atan2(dy, dx);
    const barb = (turn) => `M${x + dx},${y + dy}l${-7 * Math.cos(angle + turn)},${-7 * Math.sin(angle + turn)}`;
    return `M${x},${y}l${dx},${dy}${barb(0.45)}${barb(-0.45)}`;
  };
  return positions.map(arrow).join("");
}

function forcePanel(parent, data, { title, colour }, index) {
  const { picture, note } = panel(parent, title, "Arrows of the predicted and the true force around one orbit");
  const line = { fill: "none", "stroke-linecap": "round" };
  add(picture, "path", { ...line, d: arrows(data.position, data.truth), stroke: "#999", "stroke-width": 1.5 });
  const [cx, cy] = place(data.star);
  add(picture, "circle", { cx, cy, r: 5, fill: "currentColor" });
  const predicted = add(picture, "path", { ...line, class: "predicted", stroke: colour, "stroke-width": 3 });
  return (frame) => {
    predicted.setAttribute("d", arrows(data.position, frame.forces[index]));
    note.textContent = `correlation ${frame.rho[index].toFixed(2)}`;
  };
}

function similarityPanel(parent, data) {
  const { picture, note } = panel(parent, "Similarity to step 0", "A bar for each block of the model");
  const [top, floor, left] = [-105, 100, -100];
  const words = { fill: "currentColor", "font-size": 18, "text-anchor": "middle" };
  add(picture, "text", { ...words, x: left - 16, y: top + 6 }, "1");
  add(picture, "text", { ...words, x: left - 16, y: floor + 6 }, "0");
  const width = 220 / data.frames[0].cka.length;
  const bars = data.frames[0].cka.map((_, block) => {
    const x = left + block * width;
    add(picture, "text", { ...words, x: x + 0.4 * width, y: floor + 22 }, block);
    add(picture, "rect", { x, y: top, width: 0.8 * width, height: floor - top, fill: "#999", opacity: 0.2 });
    return add(picture, "rect", { class: "bar", x, width: 0.8 * width, fill: "currentColor", opacity: 0.6 });
  });
  note.textContent = "layers, first to last";
  return (frame) =>
    bars.forEach((bar, block) => {
      const height = Math.max(frame.cka[block], 0) * (floor - top);
      bar.setAttribute("y", floor - height);
      bar.setAttribute("height", height);
    });
}

function mapPanel(parent, data) {
  const { picture, note } = panel(parent, "Map of the activations", "A dot for each input, coloured by the true force");
  const dots = data.shades.map((fill) => add(picture, "circle", { class: "dot", r: 3, fill }));
  note.textContent = "yellow: a strong force";
  return (frame) =>
    dots.forEach((dot, index) => {
      const [x, y] = place(frame.map[index]);
      dot.style.transform = `translate(${1.25 * x}px, ${1.25 * y}px)`;
    });
}

function start(stage, data) {
  const panels = add(stage, "div", { class: "phyip-panels" });
  const drawers = data.readers.map((reader, index) => forcePanel(panels, data, reader, index));
  drawers.push(similarityPanel(panels, data), mapPanel(panels, data));
  const draw = () => drawers.forEach((drawer) => drawer(data.frames[moment.value]));
  const last = data.frames.length - 1;
  const format = (index) => String(data.frames[index].step);
  const moment = slider(stage, { label: "Fine-tuning step", min: 0, max: last, step: 1, value: last, format }, draw);
  draw();
}
