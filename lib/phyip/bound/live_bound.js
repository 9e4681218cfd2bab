// A probe's error beside both bounds, as `bound.plant` and `bound.measure` give them. A browser test compares the two.
const average = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const squared = ([a, b]) => a * a + b * b;
const minus = (rows, others) => rows.map(([a, b], i) => [a - others[i][0], b - others[i][1]]);
const column = (rows, axis) => rows.map((row) => row[axis]);
const meanProduct = (a, b) => average(a.map((value, i) => value * b[i]));

function centred(values) {
  const mean = average(values);
  return values.map((value) => value - mean);
}

const variance = (values) => average(centred(values).map((value) => value * value));

/** The least-squares prediction of `target` from the two activations in each row of `h`, and an offset. */
function bestFit(h, target) {
  const [u, v] = [0, 1].map((axis) => centred(column(h, axis)));
  const [uu, uv, vv, ut, vt] = [[u, u], [u, v], [v, v], [u, target], [v, target]].map((pair) => meanProduct(...pair));
  const determinant = uu * vv - uv * uv;
  const [first, second] = [(ut * vv - vt * uv) / determinant, (vt * uu - ut * uv) / determinant];
  const offset = average(target);
  return u.map((value, i) => first * value + second * v[i] + offset);
}

const fitError = (h, target) => average(bestFit(h, target).map((value, i) => (value - target[i]) ** 2));

/** The error and both bounds as shares of the variance of Δs, for Φ = ω + K θ² / 2. */
function measure({ x, dx, unitNoise }, noise, K, bend) {
  const size = Math.sqrt(average(dx.map(squared)));
  const g = dx.map((step, i) => step.map((value, axis) => value + noise * unitNoise[i][axis]));
  const h = g.map((row) => row.map((value) => (bend ? Math.asinh((bend * value) / size) / bend : value / size)));
  const ds = dx.map(([turn, gain], i) => gain + K * turn * (x[i][0] + turn / 2));

  const epsilon = average(minus(g, dx).map(squared));
  const eta = Math.sqrt(fitError(h, column(g, 0)) + fitError(h, column(g, 1)));
  const V = variance(column(x, 0)) + variance(column(x, 1));
  const D = Math.sqrt(Math.max(...dx.map(squared)));
  const mu = Math.hypot(K * average(column(x, 0)), 1);
  const fourth = average(dx.map((step) => squared(step) ** 2));
  const steepest = Math.max(...x.map(([angle]) => squared([K * angle, 1])));
  const longestLinear = size ** 2 * Math.max(...h.map(squared));

  const published = 3 * (steepest * epsilon + K ** 2 * (longestLinear * V + fourth / 4));
  const repaired = (mu * (Math.sqrt(epsilon) + eta) + K * D * Math.sqrt(V) + (K * Math.sqrt(fourth)) / 2) ** 2;
  const signal = variance(ds);
  return { error: fitError(h, ds) / signal, published: published / signal, repaired: repaired / signal };
}

const percent = (share) => `${Number((100 * share).toPrecision(2))}%`;

function start(stage, { sample, first, bars, ticks }) {
  const [left, right, rowHeight] = [122, 352, 28];
  const foot = rowHeight * bars.length;
  const place = (share) => {
    const along = Math.log(share / ticks[0]) / Math.log(ticks.at(-1) / ticks[0]);
    return left + (right - left) * Math.min(1, Math.max(0, along));
  };
  const picture = add(stage, "svg", {
    viewBox: `0 0 400 ${foot + 38}`,
    width: 500,
    fill: "currentColor",
    "font-size": 13,
    role: "img",
    "aria-label": "Bars for the probe's real error, the published bound and the repaired bound",
  });
  for (const tick of ticks) {
    add(picture, "path", { d: `M${place(tick)},0V${foot}`, stroke: "#999", "stroke-width": 0.4 });
    add(picture, "text", { x: place(tick), y: foot + 14, "text-anchor": "middle", "font-size": 11 }, percent(tick));
  }
  const axis = { x: (left + right) / 2, y: foot + 32, "text-anchor": "middle", "font-size": 12 };
  add(picture, "text", axis, "squared error (logarithmic scale)");
  const rows = bars.map(({ name, label, colour }, index) => {
    const y = rowHeight * index + 5;
    add(picture, "text", { x: left - 6, y: y + 14, "text-anchor": "end" }, label);
    const bar = add(picture, "rect", { x: left, y, height: 18, fill: colour });
    return { name, bar, figure: add(picture, "text", { y: y + 14 }) };
  });

  const control = (label, name, range, format) => slider(stage, { label, ...range, value: first[name], format }, draw);
  const noise = control("Model's error", "noise", { min: 0.01, max: 0.4, step: 0.01 }, percent);
  const curvature = control("Curvature", "curvature", { min: 0, max: 0.3, step: 0.005 }, (value) => value.toFixed(3));
  const bend = control("Bend", "bend", { min: 0, max: 20, step: 0.5 }, (value) => value.toFixed(1));
  const said = reading(stage);
  const live = {};

  function draw() {
    Object.assign(live, measure(sample, noise.value, curvature.value, bend.value));
    for (const { name, bar, figure } of rows) {
      bar.setAttribute("width", place(live[name]) - left);
      figure.setAttribute("x", place(live[name]) + 4);
      figure.textContent = percent(live[name]);
    }
    const outcome = (bound) => (live.error > bound ? "is broken" : bound > 1 ? "says nothing" : "holds");
    said.textContent = `The published bound ${outcome(live.published)}. The repaired bound ${outcome(live.repaired)}.`;
  }

  draw();
  return live;
}
