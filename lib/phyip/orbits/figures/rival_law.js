// Gravity against a rival law along one orbit. A browser test holds `correlation` to the score in Python.
const SAMPLES = 48;

export function orbit(eccentricity) {
  return Array.from({ length: SAMPLES }, (_, index) => {
    const mean = (2 * Math.PI * index) / SAMPLES;
    let anomaly = Math.PI;
    for (let round = 0; round < 30; round++) {
      anomaly -= (anomaly - eccentricity * Math.sin(anomaly) - mean) / (1 - eccentricity * Math.cos(anomaly));
    }
    return [Math.cos(anomaly) - eccentricity, Math.sqrt(1 - eccentricity ** 2) * Math.sin(anomaly)];
  });
}

const pull = (points, exponent) => points.map((p) => p.map((x) => -x * Math.hypot(...p) ** (exponent - 1)));
const dot = (a, b) => a.reduce((sum, p, i) => sum + p[0] * b[i][0] + p[1] * b[i][1], 0);

function centred(vectors) {
  const mean = [0, 1].map((axis) => vectors.reduce((sum, v) => sum + v[axis], 0) / vectors.length);
  return vectors.map((v) => [v[0] - mean[0], v[1] - mean[1]]);
}

export function correlation(eccentricity, exponent) {
  const [a, b] = [-2, exponent].map((power) => centred(pull(orbit(eccentricity), power)));
  return dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
}

function arrows(points, vectors, colour, width) {
  const lines = points.map(([x, y], i) => `M${x},${y}l${0.2 * vectors[i][0]},${0.2 * vectors[i][1]}`);
  return `<path d="${lines.filter((_, i) => i % 2 === 0).join("")}" stroke="${colour}" stroke-width="${width}"/>`;
}

function render({ model, el }) {
  const picture = el.appendChild(document.createElement("div"));
  const reading = el.appendChild(document.createElement("p"));
  reading.className = "phyip-reading";
  reading.setAttribute("aria-live", "polite");
  const draw = () => {
    const [eccentricity, exponent] = [model.get("eccentricity"), model.get("exponent")];
    const points = orbit(eccentricity);
    picture.innerHTML = `<svg viewBox="-1.7 -1.1 2.9 2.2" style="width:100%;max-width:380px" role="img"
        aria-label="An orbit with the pull of gravity and of the rival law drawn at points along it">
      <polygon points="${points.join(" ")}" fill="none" stroke="#999" stroke-width="0.008"/>
      ${arrows(points, pull(points, exponent), model.get("colour"), 0.045)}
      ${arrows(points, pull(points, -2), "currentColor", 0.014)}
      <circle r="0.04" fill="currentColor"/></svg>`;
    reading.textContent = `Thin: gravity. Thick: a pull of exponent ${exponent.toFixed(1)}. ρ = ${correlation(eccentricity, exponent).toFixed(3)}`;
  };
  model.on("change:eccentricity", draw);
  model.on("change:exponent", draw);
  draw();
}

export default { render };
