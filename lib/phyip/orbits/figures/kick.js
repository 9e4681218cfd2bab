// The picture and the controls. Everything is drawn in AU, with y upward.
const VIEW = 3.05; // AU from the star to the edge
const PACE = 6; // steps a second
const ARROW = 1.3; // AU of arrow for the star's pull at 1 AU
const DRAG = 0.12; // the share of the planet's speed that one AU of dragging adds
const SHOWN_AFTER = 17; // steps before the figure makes a kick of its own, until the reader does
const PLOT = { left: 22, right: 354, top: 20, bottom: 132 };

const pair = ([x, y]) => `${x.toFixed(3)} ${y.toFixed(3)}`;
const line = (points) => `M${points.map(pair).join("L")}`;
const place = (element, point) => element.setAttribute("transform", `translate(${pair(point)})`);

/** The point of a path at a time between its steps, on a Catmull-Rom spline. */
function between(path, time) {
  const i = Math.min(Math.floor(time), path.length - 2);
  const t = time - i;
  return [0, 1].map((axis) => {
    const [b, c] = [path[i][axis], path[i + 1][axis]];
    const a = path[i - 1]?.[axis] ?? 2 * b - c;
    const d = path[i + 2]?.[axis] ?? 2 * c - b;
    return b + 0.5 * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)));
  });
}

const smooth = (path) => line(Array.from({ length: 4 * path.length - 3 }, (_, i) => between(path, i / 4)));

/** An arrow of at most `longest` AU, as path data. */
function arrow(from, vector, longest = 1.2) {
  const length = Math.min(norm(vector), longest);
  if (length < 0.02) return "";
  const [x, y] = times(vector, 1 / norm(vector));
  const head = Math.min(0.13, length / 2);
  const at = (along, across) => [from[0] + along * x - across * y, from[1] + along * y + across * x];
  return line([from, at(length, 0)]) + line([at(length - head, 0.6 * head), at(length, 0), at(length - head, -0.6 * head)]);
}

/** The star, the paths and the planets. */
function sky(parent, networks) {
  const frame = add(parent, "div", { class: "kick-sky" });
  const label = "A planet's true orbit around a star, and the paths that two networks forecast for it.";
  const svg = add(frame, "svg", { viewBox: `${-VIEW} ${-VIEW} ${2 * VIEW} ${2 * VIEW}`, role: "img", "aria-label": label });
  const layer = add(svg, "g", { transform: "scale(1 -1)" });
  const old = add(layer, "path", { class: "kick-old" });
  const truth = add(layer, "path", { class: "kick-truth" });
  // B is drawn on top, so A is the wider, and both show where they agree.
  const paths = networks.map(({ colour }, i) => add(layer, "path", { stroke: colour, "stroke-width": 0.065 - 0.03 * i }));
  add(layer, "circle", { r: 0.22, fill: "#E69F00", opacity: 0.25 });
  add(layer, "circle", { r: 0.14, fill: "#E69F00" });
  const push = add(layer, "path", { class: "kick-push" });
  const bodies = networks.map(({ colour }, i) => {
    const force = add(layer, "path", { class: "kick-force", stroke: colour });
    return { force, dot: add(layer, "circle", { r: 0.115 - 0.04 * i, fill: colour }) };
  });
  const tags = networks.map(({ colour }, i) => add(svg, "text", { class: "kick-tag", fill: colour }, "AB"[i]));
  const planet = add(frame, "div", { class: "kick-planet", "aria-hidden": true });
  add(frame, "span", { class: "kick-hint" }, "Drag the planet to kick it");
  return {
    frame,
    /** What stays the same during a flight. `unkicked` is the track that the planet would have followed. */
    show(now) {
      old.setAttribute("d", now.unkicked ? line(now.unkicked.filter((_, i) => i % 6 === 0)) : "");
      truth.setAttribute("d", line(now.track.slice(now.origin).filter((_, i) => i % 4 === 0)));
      push.setAttribute("d", arrow(now.truth[0], times(now.change, 1 / (DRAG * now.speed)), VIEW));
      now.forecasts.forEach(({ path }, i) => paths[i].setAttribute("d", smooth(path)));
    },
    /** The planets, this many steps into a flight. */
    move(now, time) {
      const [x, y] = now.track[now.origin + Math.round(time * SUBSTEPS)];
      planet.style.left = `${50 + (50 * x) / VIEW}%`;
      planet.style.top = `${50 - (50 * y) / VIEW}%`;
      now.forecasts.forEach(({ path, forces }, i) => {
        const step = Math.floor(time);
        const here = forces[step] ? between(path, time) : [x, y];
        const force = forces[step] ? between([forces[step], forces[step + 1] ?? forces[step]], time - step) : [0, 0];
        place(bodies[i].dot, here);
        bodies[i].force.setAttribute("d", arrow(here, times(force, ARROW)));
        const outward = times(here, 1 + (0.33 + 0.27 * i) / norm(here));
        place(tags[i], [outward[0], -outward[1]].map((value) => Math.max(0.15 - VIEW, Math.min(VIEW - 0.15, value))));
      });
    },
  };
}

/** The force against the distance: Newton's curve, and what each network implies along the true path. */
function forcePlot(parent, networks) {
  const { left, right, top, bottom } = PLOT;
  const label = "The pull that each network's forecast implies, against the distance from the star, beside Newton's curve.";
  const svg = add(parent, "svg", { class: "kick-plot", viewBox: "0 0 360 152", role: "img", "aria-label": label });
  add(svg, "path", { class: "kick-axes", d: line([[left, top], [left, bottom], [right, bottom]]) });
  add(svg, "text", { x: (left + right) / 2, y: bottom + 15, "text-anchor": "middle" }, "distance from the star →");
  add(svg, "text", { transform: `translate(14 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, "pull →");
  add(svg, "text", { x: 0, y: top - 8 }, "The pull each network expects. Grey is Newton's law.");
  const newton = add(svg, "path", { class: "kick-newton" });
  const dots = networks.map(({ colour }, i) => add(svg, "path", { stroke: colour, "stroke-width": 8 - 2.5 * i }));
  return (now) => {
    const pulls = now.forecasts.flatMap((each) => each.pulls);
    const near = 0.96 * Math.min(...pulls.map(([distance]) => distance));
    const far = 1.04 * Math.max(...pulls.map(([distance]) => distance));
    const strongest = 1.08 * Math.max(near ** -2, ...pulls.map(([, force]) => force));
    const at = ([distance, force]) => [
      left + ((right - left) * (distance - near)) / (far - near),
      bottom - ((bottom - top) * force) / strongest,
    ];
    const distances = Array.from({ length: 31 }, (_, i) => near + ((far - near) * i) / 30);
    newton.setAttribute("d", line(distances.map((distance) => at([distance, distance ** -2]))));
    now.forecasts.forEach((each, i) => dots[i].setAttribute("d", each.pulls.map((pull) => `M${pair(at(pull))}h0`).join("")));
  };
}

/** The legend, with each forecast's miss as a number and a bar. */
function scores(parent, networks) {
  const list = add(parent, "div", { class: "kick-scores" });
  add(list, "span", { class: "kick-key kick-true" }, "The true planet and its path");
  add(list, "span", { class: "kick-heading" }, "worst miss");
  const cells = networks.map(({ label, colour }) => {
    add(list, "span", { class: "kick-key", style: `--colour: ${colour}` }, label);
    return add(list, "span", { class: "kick-miss", style: `--colour: ${colour}` });
  });
  return (now) =>
    now.forecasts.forEach(({ miss }, i) => {
      cells[i].textContent = miss < 0.01 ? "< 1%" : `${Math.round(100 * miss)}%`;
      cells[i].style.setProperty("--share", `${Math.min(100, 100 * miss)}%`);
    });
}

function start(stage, data) {
  const forecasters = data.networks.map(network);
  const layout = add(stage, "div", { class: "kick" });
  const scene = sky(layout, data.networks);
  const buttons = add(layout, "div", { class: "kick-buttons", role: "group", "aria-label": "Kick the planet" });
  add(buttons, "span", {}, "Kick it:");
  const corner = add(layout, "div", { class: "kick-corner" });
  const showScores = scores(layout, data.networks);
  const status = reading(layout);
  const showForces = forcePlot(layout, data.networks);
  const firstTrack = continued([data.start], data.context - 1, data);
  const length = data.watched + data.horizon;

  let now; // the flight on show
  let time; // in steps since it began
  let playing = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  let touched = false;
  let drag = null;

  const past = () => now.track.slice(0, now.origin + Math.round(time * SUBSTEPS) + 1);

  function show(shown, steps) {
    [now, time] = [shown, steps];
    if (status.textContent !== now.words) status.textContent = now.words;
    scene.show(now);
    scene.move(now, time);
    showScores(now);
    showForces(now);
  }

  /** Start a flight at the end of a track, with as much of a change of velocity as is allowed. */
  function launch(track, wanted, words) {
    const state = track.at(-1);
    const share = allowedShare(state, wanted, data.gm);
    const isKick = norm(wanted) > 0;
    const next = flight(track, times(wanted, share), forecasters, data);
    const within = ([name, [low, high]]) => next.orbit[name] >= low && next.orbit[name] <= high;
    const notes = [isKick && share < 1 ? "That is as hard a kick as will fit." : words];
    if (!Object.entries(data.familiar).every(within)) notes.push("Neither trained on an orbit like this, so even A may fail.");
    const period = Math.ceil(elements(state, data.gm).size ** 1.5 / data.step);
    const unkicked = isKick ? continued([state], period, data) : null;
    show({ ...next, isKick, unkicked, speed: norm(state.slice(2)), words: notes.join(" ") }, 0);
  }

  const KICKED = `Kicked! Both see ${data.watched} more steps, then forecast.`;
  const reset = () => launch(firstTrack, [0, 0], "No kick yet. Both trained on orbits like this one.");

  /** Kick along the motion and to its left, by these shares of the speed. */
  function kick(along, left) {
    const track = past();
    const [, , vx, vy] = track.at(-1);
    launch(track, [along * vx - left * vy, along * vy + left * vx], KICKED);
  }

  /** The reader has taken over. Until then the figure plays by itself, and a screen reader is not told. */
  function takeOver() {
    touched = true;
    status.setAttribute("aria-live", "polite");
  }

  function advance(steps) {
    time = Math.min(time + steps, length);
    if (!touched && !now.isKick && time >= SHOWN_AFTER) kick(data.kick, 0);
    else if (time < length) scene.move(now, time);
    else if (touched) launch(past(), [0, 0], "Both have watched this orbit for a while, and forecast afresh.");
    else reset();
  }

  const control = (parent, label, act) =>
    button(parent, label, () => {
      takeOver();
      act();
    });
  control(buttons, "Faster", () => kick(data.kick, 0));
  control(buttons, "Slower", () => kick(-data.kick, 0));
  control(buttons, "Sideways", () => kick(0, -1.5 * data.kick));
  control(corner, "Reset", reset);
  const pause = control(corner, playing ? "Pause" : "Play", () => {
    playing = !playing;
    pause.textContent = playing ? "Pause" : "Play";
  });

  // A drag may start anywhere in the sky. A tap kicks the planet toward it.
  function pointed(event) {
    const box = scene.frame.getBoundingClientRect();
    const across = (event.clientX - box.left) / box.width;
    const down = (event.clientY - box.top) / box.height;
    return [VIEW * (2 * across - 1), VIEW * (1 - 2 * down)];
  }
  const aim = (vector) => launch(drag.track, times(vector, DRAG * norm(drag.track.at(-1).slice(2))), KICKED);
  scene.frame.addEventListener("pointerdown", (event) => {
    if (event.button || drag) return;
    takeOver();
    scene.frame.setPointerCapture(event.pointerId);
    drag = { pointer: event.pointerId, from: pointed(event), track: past(), moved: false, before: [now, time] };
  });
  scene.frame.addEventListener("pointermove", (event) => {
    if (drag?.pointer !== event.pointerId) return;
    const vector = less(pointed(event), drag.from);
    drag.moved ||= norm(vector) > 0.15;
    if (drag.moved) aim(vector);
  });
  scene.frame.addEventListener("pointerup", (event) => {
    if (drag?.pointer !== event.pointerId) return;
    const toward = less(drag.from, drag.track.at(-1));
    if (!drag.moved && norm(toward) > 0.3) aim(times(toward, data.kick / DRAG / norm(toward)));
    drag = null;
  });
  scene.frame.addEventListener("pointercancel", (event) => {
    if (drag?.pointer !== event.pointerId) return;
    show(...drag.before); // the finger was scrolling the page
    drag = null;
  });

  // It moves only while it can be seen.
  let request;
  let before;
  function frame(clock) {
    if (playing && !drag) advance((PACE * Math.min(clock - (before ?? clock), 100)) / 1000);
    before = clock;
    request = requestAnimationFrame(frame);
  }
  new IntersectionObserver((entries) => {
    cancelAnimationFrame(request);
    if (entries.at(-1).isIntersecting) request = requestAnimationFrame(frame);
  }).observe(layout);

  status.setAttribute("aria-live", "off");
  reset();
  return { forecasters, advance, state: () => ({ ...now, time }) };
}
