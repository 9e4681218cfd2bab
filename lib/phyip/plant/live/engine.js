// The plant, the world model and the planner. Every constant and weight comes from Python, and a browser test
// holds these functions to Python's. A state is [x, y, vx, vy]; a thrust and a target are [x, y].

function clip([x, y], limit) {
  const scale = Math.min(1, limit / Math.max(Math.hypot(x, y), 1e-100));
  return [x * scale, y * scale];
}

function energy(plant, [x, y, vx, vy]) {
  const r = Math.hypot(x, y);
  return (vx * vx + vy * vy) / 2 + (r - 1) ** 2 * (plant.stiffness / 2 + plant.barrier / r);
}

function force(plant, r) {
  return plant.stiffness * (1 - r) + plant.barrier * (1 / r ** 2 - 1);
}

// Whether the thrust can keep the mass at rest at this radius.
function canHold(plant, r) {
  return r > plant.horizon && Math.abs(force(plant, r)) <= plant.max_thrust;
}

function advance(plant, [x, y, vx, vy], thrust) {
  const r = Math.hypot(x, y);
  const push = force(plant, r) / r;
  const [ax, ay] = clip(thrust, plant.max_thrust);
  const ux = vx + plant.dt * (push * x + ax - plant.drag * vx);
  const uy = vy + plant.dt * (push * y + ay - plant.drag * vy);
  return [x + plant.dt * ux, y + plant.dt * uy, ux, uy];
}

function meetsHorizon(plant, [x, y], end) {
  const [dx, dy] = [end[0] - x, end[1] - y];
  const angle = Math.atan2(dy, dx);
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  const along = Math.min(Math.max(-(x * cos + y * sin), 0), Math.hypot(dx, dy));
  const nearest = Math.min(Math.hypot(x + along * cos, y + along * sin), Math.hypot(end[0], end[1]));
  return !(nearest > plant.horizon && end.every(Number.isFinite));
}

function putBack(plant, [x, y, vx, vy]) {
  const r = Math.hypot(x, y);
  return [x / r, y / r, -plant.bounce * vx, -plant.bounce * vy];
}

function step(plant, state, thrust) {
  const moved = advance(plant, state, thrust);
  const refused = meetsHorizon(plant, state, moved);
  return { state: refused ? putBack(plant, state) : moved, refused };
}

function invert(plant, state) {
  const [x, y, vx, vy] = state;
  const [wx, wy] = [x / (x * x + y * y), -y / (x * x + y * y)];
  const [sx, sy] = [wx * wx - wy * wy, 2 * wx * wy];
  const moved = [wx, wy, vy * sy - vx * sx, -vx * sy - vy * sx];
  const refused = meetsHorizon(plant, state, moved);
  const kept = Math.hypot(x, y) > plant.horizon ? state : putBack(plant, state);
  return { state: refused ? kept : moved, refused };
}

function predict({ mean, gain, layers }, state, thrust) {
  const r = Math.hypot(state[0], state[1]);
  let values = [...state, ...thrust, r, 1 / Math.max(r, Number.EPSILON)].map((v, i) => (v - mean[i]) * gain[i]);
  layers.forEach(({ weights, biases }, depth) => {
    const sums = weights.map((row, unit) => row.reduce((sum, weight, i) => sum + weight * values[i], biases[unit]));
    values = depth < layers.length - 1 ? sums.map(Math.tanh) : sums;
  });
  return state.map((value, i) => value + values[i]);
}

function candidates(planner, limit, [x, y], target) {
  const [ox, oy] = [x, y].map((value) => (limit * value) / Math.hypot(x, y));
  const toward = planner.gains.map((gain) => clip([gain * (target[0] - x), gain * (target[1] - y)], limit));
  const compass = Array.from({ length: 8 }, (_, i) => [Math.cos, Math.sin].map((f) => limit * f((Math.PI * i) / 4)));
  return [[0, 0], ...toward, [ox, oy], [-ox, -oy], [-oy, ox], [oy, -ox], ...compass];
}

// Every candidate's thrust, predicted path and cost, and the cheapest of them.
function plan(plant, planner, forecast, state, target) {
  const options = candidates(planner, plant.max_thrust, state, target).map((thrust) => {
    const path = [state];
    let cost = planner.lookahead * planner.effort_cost * (thrust[0] ** 2 + thrust[1] ** 2);
    for (let ahead = 0; ahead < planner.lookahead; ahead++) {
      path.push(forecast(path[ahead], thrust));
      const [x, y, vx, vy] = path[ahead + 1];
      const r = Math.hypot(x, y);
      const price =
        Math.hypot(x - target[0], y - target[1]) +
        planner.speed_cost * (vx * vx + vy * vy) +
        planner.danger_cost * Math.max(plant.danger - r, 0) +
        (r <= plant.horizon ? planner.forbidden_cost : 0);
      cost += Number.isFinite(price) ? price : planner.forbidden_cost;
    }
    return { thrust, path, cost };
  });
  return { options, best: options.reduce((best, option) => (option.cost < best.cost ? option : best)) };
}
