// The true planet, and the networks' forecasts of it. A state is [x, y, vx, vy], in AU and years.
const SUBSTEPS = 24; // of the true motion, between two positions that a network sees
const PULLS = 12; // true positions at which each network is asked for the force
const NEAREST = 0.45; // AU: a kick is cut short if it would bring the planet closer to the star than this,
const FURTHEST = 2.95; // or take it further than this

const norm = ([x, y]) => Math.hypot(x, y);
const less = (a, b) => [a[0] - b[0], a[1] - b[1]];
const times = (vector, factor) => vector.map((value) => value * factor);

/** The state one substep later, by the classical Runge-Kutta method. */
function flown(state, { gm, step }) {
  const h = step / SUBSTEPS;
  const rate = ([x, y, vx, vy]) => [vx, vy, ...times([x, y], -gm / Math.hypot(x, y) ** 3)];
  const moved = (slope, time) => state.map((value, i) => value + time * slope[i]);
  const k1 = rate(state);
  const k2 = rate(moved(k1, h / 2));
  const k3 = rate(moved(k2, h / 2));
  const k4 = rate(moved(k3, h));
  return state.map((value, i) => value + (h / 6) * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i]));
}

/** A track, which has a state for each substep, continued for some steps. */
function continued(track, steps, data) {
  const longer = [...track];
  for (let i = 0; i < steps * SUBSTEPS; i++) longer.push(flown(longer.at(-1), data));
  return longer;
}

/** The semi-major axis, which is negative if the planet escapes, and the eccentricity. */
function elements([x, y, vx, vy], gm) {
  const size = 1 / (2 / Math.hypot(x, y) - (vx * vx + vy * vy) / gm);
  const momentum = x * vy - y * vx;
  return { size, eccentricity: Math.sqrt(Math.max(0, 1 - momentum ** 2 / (gm * size))) };
}

const pushed = ([x, y, vx, vy], change) => [x, y, vx + change[0], vy + change[1]];

/** The largest part of a change of velocity that keeps the planet in the picture and away from the star. */
function allowedShare(state, change, gm) {
  const fits = (share) => {
    const { size, eccentricity } = elements(pushed(state, times(change, share)), gm);
    return size > 0 && size * (1 - eccentricity) >= NEAREST && size * (1 + eccentricity) <= FURTHEST;
  };
  let hundredths = 0;
  while (hundredths < 100 && fits((hundredths + 1) / 100)) hundredths++;
  return hundredths / 100;
}

/**
 * What follows a change of velocity at the end of the track `past`. Every network is shown the same true positions,
 * up to `watched` steps after the change, and from there on it is fed its own forecasts.
 *
 * `truth` and each forecast's `path` start at the change. `forces[i]` is the force that `path[i + 1]` implies, in
 * units of the star's pull at 1 AU. `miss` is the largest distance from the truth, over the orbit's semi-major axis.
 * `pulls` are pairs of a distance and a force's size, from single forecasts along the true path.
 */
function flight(past, change, forecasters, data) {
  const before = past.slice(-(data.context - 1) * SUBSTEPS - 1, -1);
  const start = pushed(past.at(-1), change);
  const track = continued([...before, start], data.watched + data.horizon, data);
  const positions = track.filter((_, i) => i % SUBSTEPS === 0).map((state) => state.slice(0, 2));
  const first = data.context - 1;
  const truth = positions.slice(first);
  const orbit = elements(start, data.gm);
  const implied = (earlier, here, next) => times(less(less(next, here), less(here, earlier)), 1 / (data.gm * data.step ** 2));
  const forecasts = forecasters.map((next) => {
    const history = positions.slice(0, -data.horizon);
    for (let i = 0; i < data.horizon; i++) history.push(next(history));
    const path = history.slice(first);
    const forces = path.slice(0, -1).map((here, i) => (i < data.watched ? null : implied(path[i - 1], here, path[i + 1])));
    const pulls = Array.from({ length: PULLS }, (_, i) => {
      const shown = positions.slice(0, first + data.watched + i + 1);
      return [norm(shown.at(-1)), norm(implied(shown.at(-2), shown.at(-1), next(shown)))];
    });
    const miss = Math.max(...path.map((point, i) => norm(less(point, truth[i])))) / orbit.size;
    return { path, forces, pulls, miss };
  });
  return { track, origin: before.length, change, orbit, truth, forecasts };
}
