// The live plant's two pictures: the plane, and the energy against time. Each function returns one that redraws it.
const EXTENT = 1.9;
const REMEMBERED_STEPS = 250;
const RADII = Array.from({ length: 560 }, (_, i) => i / 200); // out to the plane's corners

const points = (states) => states.map(([x, y]) => `${x.toFixed(4)},${y.toFixed(4)}`).join(" ");
const lines = (options) =>
  options.map(({ path }) => `M${points(path.filter((state) => state.every(Number.isFinite)))}`).join("");

/** `clicked` is given the point in the plant's coordinates. */
function planePicture(parent, { plant: { danger, horizon }, colours }, clicked) {
  const svg = add(parent, "svg", {
    class: "plant-plane",
    viewBox: `${-EXTENT} ${-EXTENT} ${2 * EXTENT} ${2 * EXTENT}`,
    tabindex: 0,
    role: "application",
    "aria-label": "The plane. Click, or press the arrow keys, to move the target. Escape removes it.",
  });
  const group = add(svg, "g", { transform: "scale(1,-1)", fill: "none", "stroke-linejoin": "round" });
  const line = (tag, name, stroke, width, more = {}) =>
    add(group, tag, { class: `plant-${name}`, stroke, "stroke-width": width, ...more });
  const band = line("circle", "band", "currentColor", 0, { opacity: 0.08 });
  line("circle", "ring", "currentColor", 0.012, { r: 1, "stroke-dasharray": "0.05 0.05", opacity: 0.6 });
  add(group, "circle", { r: danger, fill: colours.danger, opacity: 0.4 });
  add(group, "circle", { r: horizon, fill: "currentColor" });
  const trail = line("polyline", "trail", colours.mass, 0.02);
  const futures = line("path", "futures", colours.future, 0.012);
  const chosen = line("path", "chosen", colours.future, 0.04);
  const mass = add(group, "circle", { class: "plant-mass", r: 0.065, fill: colours.mass });
  const cross = line("path", "target", colours.target, 0.035);
  svg.addEventListener("click", (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    clicked([x, -y]);
  });

  return ({ state, history, target, plans }, plant) => {
    const held = RADII.filter((r) => canHold(plant, r));
    const [inner, outer] = [held[0] ?? 1, held.at(-1) ?? 1];
    band.setAttribute("r", (inner + outer) / 2);
    band.setAttribute("stroke-width", outer - inner);
    const jumped = history.findLastIndex((entry) => entry.jump);
    trail.setAttribute("points", points(history.slice(Math.max(jumped, 0)).map((entry) => entry.state)));
    futures.setAttribute("d", lines(plans?.options ?? []));
    chosen.setAttribute("d", lines(plans ? [plans.best] : []));
    mass.setAttribute("transform", `translate(${state[0]},${state[1]})`);
    cross.setAttribute("d", target ? `M${target[0] - 0.12},${target[1]}h0.24m-0.12,-0.12v0.24` : "");
  };
}

function energyPicture(parent, { colours }) {
  const row = add(parent, "div", { class: "plant-energy" });
  const label = add(row, "span");
  const box = { viewBox: `0 0 ${REMEMBERED_STEPS} 40`, preserveAspectRatio: "none" };
  const svg = add(row, "svg", { ...box, role: "img", "aria-label": "Energy against time" });
  const trace = add(svg, "polyline", { fill: "none", stroke: colours.mass, "stroke-width": 1.5 });

  return ({ history }) => {
    const top = 1.2 * Math.max(0.1, ...history.map((entry) => entry.energy));
    trace.setAttribute("points", points(history.map((entry, i) => [i, 39 * (1 - entry.energy / top)])));
    label.textContent = `Energy ${history.at(-1).energy.toFixed(2)}`;
  };
}
