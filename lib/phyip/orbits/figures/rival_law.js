// Gravity against a rival law along one orbit. A browser test holds `scores` to those of Python.

/** Positions at equal times on an orbit of size 1, by Newton's method on Kepler's equation. */
function orbit(eccentricity, samples) {
  return Array.from({ length: samples }, (_, index) => {
    const mean = (2 * Math.PI * index) / samples;
    let anomaly = Math.PI;
    for (let round = 0; round < 30; round++) {
      anomaly -= (anomaly - eccentricity * Math.sin(anomaly) - mean) / (1 - eccentricity * Math.cos(anomaly));
    }
    return [Math.cos(anomaly) - eccentricity, Math.sqrt(1 - eccentricity ** 2) * Math.sin(anomaly)];
  });
}

const pull = (points, power) => points.map((p) => p.map((x) => -x * Math.hypot(...p) ** (power - 1)));
const dot = (a, b) => a.reduce((sum, p, i) => sum + p[0] * b[i][0] + p[1] * b[i][1], 0);
const average = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

function centred(vectors) {
  const mean = [0, 1].map((axis) => average(vectors.map((v) => v[axis])));
  return vectors.map((v) => [v[0] - mean[0], v[1] - mean[1]]);
}

/** The rival's correlation with gravity, and its mean error in percent. */
function scores(gravity, rival) {
  const [a, b] = [gravity, rival].map(centred);
  const misses = gravity.map(([x, y], i) => Math.hypot(rival[i][0] - x, rival[i][1] - y) / Math.hypot(x, y));
  return { rho: dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b)), error: 100 * average(misses) };
}

function arrow([x, y], force, scale) {
  const heading = Math.atan2(force[1], force[0]);
  const tip = [x + scale * force[0], y + scale * force[1]];
  const barb = (turn) => [tip[0] - 0.06 * Math.cos(heading + turn), tip[1] - 0.06 * Math.sin(heading + turn)];
  return `M${x},${y}L${tip}M${barb(0.5)}L${tip}L${barb(-0.5)}`;
}

function start(stage, { samples, every, scale, colour, power: firstPower, eccentricity: firstEccentricity }) {
  const picture = add(stage, "svg", {
    viewBox: "-1.6 -1.05 3.4 2.1",
    width: 380,
    fill: "none",
    role: "img",
    "aria-label": "An orbit, with the pull of gravity and of a rival law drawn as arrows along it",
  });
  const path = add(picture, "polygon", { stroke: "#999", "stroke-width": 0.008 });
  const rivalArrows = add(picture, "path", { stroke: colour, "stroke-width": 0.045, "stroke-linejoin": "round" });
  const gravityArrows = add(picture, "path", { stroke: "currentColor", "stroke-width": 0.014 });
  add(picture, "circle", { r: 0.05, fill: "currentColor" });
  // Text is set large and scaled down, since browsers have a least font size.
  const key = add(picture, "g", { transform: "translate(1.02 -0.92) scale(0.01)", "font-size": 13, fill: "currentColor" });
  add(key, "path", { d: "M-22,-4h16", stroke: "currentColor", "stroke-width": 1.4 });
  add(key, "text", {}, "Gravity");
  add(key, "path", { d: "M-22,14h16", stroke: colour, "stroke-width": 4.5 });
  const name = add(key, "text", { y: 18 });

  const said = reading(stage);
  const signed = (value) => value.toFixed(1).replace("-", "−");
  const power = slider(stage, { label: "Power of distance", min: -2, max: 2, step: 0.1, value: firstPower, format: signed }, draw);
  const eccentricity = slider(
    stage,
    { label: "Oval shape", min: 0, max: 0.5, step: 0.01, value: firstEccentricity, format: (value) => value.toFixed(2) },
    draw,
  );
  const live = {};

  function draw() {
    const points = orbit(eccentricity.value, samples);
    const [gravity, rival] = [pull(points, -2), pull(points, power.value)];
    const arrows = (forces) => points.map((point, i) => (i % every ? "" : arrow(point, forces[i], scale))).join("");
    path.setAttribute("points", orbit(eccentricity.value, 180).join(" "));
    gravityArrows.setAttribute("d", arrows(gravity));
    rivalArrows.setAttribute("d", arrows(rival));
    name.textContent = power.value === 1 ? "Spring" : "Rival law";
    Object.assign(live, scores(gravity, rival));
    said.textContent = `Correlation with gravity: ${live.rho.toFixed(2)}. Mean error: ${live.error.toFixed(0)}%.`;
  }

  draw();
  return live;
}
