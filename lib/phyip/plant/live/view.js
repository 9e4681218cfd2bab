// The live plant's controls, its clock, and the sentence that says what is happening.
const STEPS_PER_SECOND = 25;
const SETTLING_STEPS = 10; // a mass that only swings past the target has not arrived
const TARGET_NUDGE = 0.1;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

function newsOfTarget({ target, steps, stepsNear }, plant, { patience }) {
  const r = Math.hypot(...target);
  if (r <= plant.horizon) return "Out of reach: the target is in the forbidden disk.";
  if (!canHold(plant, r)) return "Out of reach: the thrust can hold the mass only in the grey band.";
  if (stepsNear >= SETTLING_STEPS) return "Arrived at the target. Click for another.";
  if (steps > patience) return `Missed: the mass has not settled at the target in ${patience} steps.`;
  return `Steering to (${target.map((value) => (Math.round(10 * value) / 10).toFixed(1)).join(", ")}).`;
}

function news(game, plant, spec) {
  if (game.notice) return game.notice;
  if (game.target) return newsOfTarget(game, plant, spec);
  if (game.closest === null) return "Coasting, with no thrust. Click to set a target.";
  if (Math.hypot(game.state[0], game.state[1]) <= game.closest) return "Shoved straight at the centre.";
  return `Turned back at radius ${game.closest.toFixed(3)}, short of the forbidden disk.`;
}

function start(stage, spec) {
  const root = add(stage, "div", { class: "plant-live", "data-lm-suppress-shortcuts": true });
  const drawPlane = planePicture(root, spec, aim);
  const panel = add(root, "div", { class: "plant-panel" });
  const said = reading(panel);
  const buttons = add(panel, "div", { class: "plant-buttons" });
  button(buttons, "Shove", shove);
  button(buttons, "Invert", flip);
  button(buttons, "Coast", () => aim(null));
  const pauser = button(buttons, "Pause", () => pause(!paused));
  button(buttons, "Reset", reset);
  const options = [...Object.keys(spec.networks), "Exact"].map((name) => [name, name]);
  const model = choice(panel, { label: "Model", options, value: "Trained" }, retry);
  const sliders = spec.sliders.map((each) => [each.name, slider(panel, each, retry)]);
  const drawEnergy = energyPicture(panel, spec);
  const plant = () => ({ ...spec.plant, ...Object.fromEntries(sliders.map(([name, { value }]) => [name, value])) });
  let game;
  let paused;

  function refresh() {
    const now = plant();
    const network = spec.networks[model.value];
    const forecast = (state, thrust) => (network ? predict(network, state, thrust) : advance(now, state, thrust));
    game.plans = game.target && plan(now, spec.planner, forecast, game.state, game.target);
    drawPlane(game, now);
    drawEnergy(game);
    const sentence = news(game, now, spec);
    if (said.textContent !== sentence) said.textContent = sentence;
  }

  function move(state, jump) {
    game.state = state;
    game.history = [...game.history.slice(1 - REMEMBERED_STEPS), { state, jump, energy: energy(plant(), state) }];
    refresh();
  }

  function tick() {
    const { state, refused } = step(plant(), game.state, game.plans ? game.plans.best.thrust : [0, 0]);
    const [x, y] = state;
    const near = game.target && Math.hypot(x - game.target[0], y - game.target[1]) < spec.tolerance;
    game.steps += 1;
    game.stepsNear = near ? game.stepsNear + 1 : 0;
    if (game.closest !== null) game.closest = Math.min(game.closest, Math.hypot(x, y));
    // While there is a target, a notice gives way to the news of it.
    if (game.target && game.steps % (2 * STEPS_PER_SECOND) === 0) game.notice = "";
    if (refused) notify("Collision: the mass met the forbidden disk, and was put back on the ring.");
    move(state, refused);
  }

  function notify(notice) {
    Object.assign(game, { notice, steps: 0, stepsNear: 0, closest: null });
  }

  /** A change of the plant or of the model gives the controller a new attempt. */
  function retry() {
    if (game.target) notify("");
    refresh();
  }

  function aim(target) {
    game.target = target && target.map((value) => Math.min(Math.max(value, -EXTENT), EXTENT));
    notify("");
    refresh();
  }

  function shove() {
    aim(null);
    game.closest = Infinity;
    move(spec.shove, true);
  }

  function flip() {
    const { state, refused } = invert(plant(), game.state);
    notify(refused ? "Refused: the line from z to 1/z meets the forbidden disk." : "Inverted: z became 1/z.");
    move(state, !refused);
  }

  function pause(value) {
    paused = value;
    pauser.textContent = paused ? "Play" : "Pause";
  }

  function reset() {
    model.reset();
    for (const [, control] of sliders) control.reset();
    game = { history: [], target: spec.target };
    notify("");
    move(spec.start, true);
  }

  root.addEventListener("keydown", (event) => {
    const arrow = ARROWS[event.key];
    // The book turns its pages on the arrow keys, and JupyterLab moves between cells.
    if (arrow) event.stopPropagation();
    if (!event.target.matches(".plant-plane") || !(arrow || event.key === "Escape")) return;
    event.preventDefault();
    aim(arrow ? (game.target ?? game.state.slice(0, 2)).map((value, i) => value + TARGET_NUDGE * arrow[i]) : null);
  });

  reset();
  pause(matchMedia("(prefers-reduced-motion: reduce)").matches);
  let visible = false;
  new IntersectionObserver((seen) => (visible = seen.at(-1).isIntersecting)).observe(root);
  setInterval(() => visible && !paused && !document.hidden && tick(), 1000 / STEPS_PER_SECOND);
  return { tick, game: () => game };
}
