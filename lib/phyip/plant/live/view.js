// The live plant: drawing, buttons and the clock.
import { advance, energy, invert, plan, predict, step } from "./engine.js";

const START = [1.5, 0, 0, 0.7];
const EXTENT = 2.1;
const STEPS_PER_SECOND = 25;
const REMEMBERED_STEPS = 250;
const SHOVE_SPEED = 2.6;
const SHOVE_ANGLES = [0, 0.4, -0.15, 0.25, -0.5];
const TARGET_NUDGE = 0.1;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const TRUE_PLANT = "True plant";

function markup({ plant, stages, colours }) {
  const choices = [...stages, TRUE_PLANT].map((name) => `<option>${name}</option>`);
  const buttons = ["Shove", "Invert", "Coast", "Pause", "Reset"];
  return `<div class="plant-buttons">
      ${buttons.map((name) => `<button type="button" data-action="${name}">${name}</button>`).join("")}
      <label>Plan with <select>${choices.join("")}</select></label>
    </div>
    <svg class="plant-plane" viewBox="${-EXTENT} ${-EXTENT} ${2 * EXTENT} ${2 * EXTENT}" tabindex="0" role="application"
        aria-label="The plant's plane. Click, or press the arrow keys, to move the target. Escape removes it.">
      <g transform="scale(1,-1)" fill="none" stroke-linejoin="round" stroke-linecap="round">
        <circle r="1" stroke="currentColor" stroke-width="0.01" stroke-dasharray="0.04 0.05" opacity="0.6"/>
        <circle r="${plant.danger}" fill="${colours.danger}" opacity="0.3"/>
        <circle r="${plant.horizon}" fill="currentColor"/>
        <polyline class="plant-trail" stroke="currentColor" stroke-width="0.012" opacity="0.45"/>
        <path class="plant-imagined" stroke="${colours.imagined}" stroke-width="0.01"/>
        <path class="plant-chosen" stroke="${colours.imagined}" stroke-width="0.035"/>
        <path class="plant-target" stroke="${colours.target}" stroke-width="0.03"/>
        <circle class="plant-mass" r="0.055" fill="${colours.mass}"/>
      </g>
    </svg>
    <div class="plant-panel">
      <p>Energy against time, from 0 to <span class="plant-top"></span></p>
      <svg class="plant-trace" viewBox="0 0 ${REMEMBERED_STEPS} 80" role="img" aria-label="Energy against time">
        <polyline fill="none" stroke="${colours.mass}" stroke-width="1.5"/>
      </svg>
      <dl>
        <dt>Energy</dt><dd class="plant-energy"></dd>
        <dt>|z|</dt><dd class="plant-radius"></dd>
        <dt>To target</dt><dd class="plant-distance"></dd>
        <dt>Cataclysms</dt><dd class="plant-cataclysms"></dd>
      </dl>
      <p class="plant-news" aria-live="polite"></p>
    </div>`;
}

const points = (states) => states.map(([x, y]) => `${x.toFixed(4)},${y.toFixed(4)}`).join(" ");
const lines = (options) =>
  options.map(({ path }) => `M${points(path.filter((state) => state.every(Number.isFinite)))}`).join("");

function draw(find, { state, history, target, plans, cataclysms }, plant) {
  const [x, y] = state;
  const top = Math.ceil(2 * Math.max(0.5, ...history.map((entry) => entry.energy))) / 2;
  const jumped = history.findLastIndex((entry) => entry.jump);
  const cross = target ? `M${target[0] - 0.08},${target[1]}h0.16m-0.08,-0.08v0.16` : "";
  find(".plant-mass").setAttribute("transform", `translate(${x},${y})`);
  find(".plant-trail").setAttribute("points", points(history.slice(Math.max(jumped, 0)).map((entry) => entry.state)));
  find(".plant-imagined").setAttribute("d", lines(plans?.options ?? []));
  find(".plant-chosen").setAttribute("d", lines(plans ? [plans.best] : []));
  find(".plant-target").setAttribute("d", cross);
  find(".plant-trace polyline").setAttribute("points", points(history.map((e, i) => [i, 79 - (78 * e.energy) / top])));
  find(".plant-top").textContent = top;
  find(".plant-energy").textContent = energy(plant, state).toFixed(3);
  find(".plant-radius").textContent = Math.hypot(x, y).toFixed(2);
  find(".plant-distance").textContent = target ? Math.hypot(x - target[0], y - target[1]).toFixed(2) : "none";
  find(".plant-cataclysms").textContent = cataclysms;
}

function render({ model, el }) {
  const spec = model.get("spec");
  const root = el.appendChild(document.createElement("div"));
  root.className = "plant-live";
  root.innerHTML = markup(spec);
  const find = (selector) => root.querySelector(selector);
  const [plane, choice] = [find(".plant-plane"), find("select")];
  const plant = () => ({ ...spec.plant, ...Object.fromEntries(spec.sliders.map((name) => [name, model.get(name)])) });
  const say = (news) => (find(".plant-news").textContent = news);
  choice.value = spec.stages.at(-1);
  let game;
  let paused;

  function refresh() {
    const now = plant();
    const network = spec.networks[choice.value];
    const imagine = (state, thrust) => (network ? predict(network, state, thrust) : advance(now, state, thrust));
    game.plans = game.target && plan(now, spec.planner, imagine, game.state, game.target);
    draw(find, game, now);
  }

  function move(state, jump) {
    game.state = state;
    game.history = [...game.history.slice(1 - REMEMBERED_STEPS), { state, jump, energy: energy(plant(), state) }];
    refresh();
  }

  function tick() {
    const { state, refused } = step(plant(), game.state, game.plans ? game.plans.best.thrust : [0, 0]);
    if (refused) say(`Cataclysm ${++game.cataclysms}: the step met the horizon, so the mass is back on the ring.`);
    move(state, refused);
  }

  function aim(target) {
    game.target = target && target.map((value) => Math.min(Math.max(value, -EXTENT), EXTENT));
    say(target ? `Target at ${game.target.map((value) => value.toFixed(1)).join(", ")}.` : "Coasting, with no thrust.");
    refresh();
  }

  function pause(value) {
    paused = value;
    find('[data-action="Pause"]').textContent = paused ? "Play" : "Pause";
  }

  const actions = {
    Shove() {
      const [x, y] = game.state;
      const angle = Math.atan2(-y, -x) + SHOVE_ANGLES[game.shoves++ % SHOVE_ANGLES.length];
      say("Shoved toward the centre.");
      move([x, y, SHOVE_SPEED * Math.cos(angle), SHOVE_SPEED * Math.sin(angle)], false);
    },
    Invert() {
      const { state, refused } = invert(plant(), game.state);
      say(refused ? "Refused: the line from z to 1/z meets the horizon." : "Inverted: z became 1/z.");
      move(state, !refused);
    },
    Coast: () => aim(null),
    Pause: () => pause(!paused),
    Reset() {
      game = { history: [], target: null, cataclysms: 0, shoves: 0 };
      say("Click the plane to set a target, or focus it and press the arrow keys.");
      move(START, true);
    },
  };

  for (const button of root.querySelectorAll("button")) button.onclick = actions[button.dataset.action];
  choice.onchange = refresh;
  plane.onclick = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(plane.getScreenCTM().inverse());
    aim([x, -y]);
  };
  root.onkeydown = (event) => {
    const arrow = ARROWS[event.key];
    // The book turns its pages on the arrow keys, and JupyterLab moves between cells.
    if (arrow) event.stopPropagation();
    if (event.target !== plane || !(arrow || event.key === "Escape")) return;
    event.preventDefault();
    aim(arrow ? (game.target ?? game.state.slice(0, 2)).map((value, i) => value + TARGET_NUDGE * arrow[i]) : null);
  };
  root.dataset.lmSuppressShortcuts = "true";
  for (const name of spec.sliders) model.on(`change:${name}`, refresh);

  actions.Reset();
  pause(matchMedia("(prefers-reduced-motion: reduce)").matches);
  // The clock runs only near the viewport, with room for the sliders to be on screen without the plane.
  let visible = false;
  const watcher = new IntersectionObserver((seen) => (visible = seen.at(-1).isIntersecting), { rootMargin: "200px" });
  watcher.observe(root);
  const clock = setInterval(() => visible && !paused && !document.hidden && tick(), 1000 / STEPS_PER_SECOND);
  return () => {
    clearInterval(clock);
    watcher.disconnect();
  };
}

export default { render };
