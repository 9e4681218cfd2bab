// Plays one flow at a time, with a pixel for each cell. film.py has turned each cell into a letter for its colour.
const FRAME_MS = 160;

/** A picture with its label and its colour bar. It returns the function that draws a frame. */
function picture(parent, { label, size: [rows, columns], colours, cells, ends }, shades) {
  const panel = add(parent, "div");
  add(panel, "div", {}, label);
  const canvas = add(panel, "canvas", { width: columns, height: rows, role: "img" });
  const scale = add(panel, "div", { class: "phyip-film-scale" });
  const [low, bar, high] = [0, 1, 2].map(() => add(scale, "span"));
  bar.style.background = `linear-gradient(to right, ${colours.map((colour) => `rgb(${colour})`)})`;
  const pixels = new ImageData(columns, rows);
  return (frame) => {
    for (let cell = 0; cell < rows * columns; cell++) {
      const colour = colours[shades.indexOf(cells[frame * rows * columns + cell])];
      pixels.data.set([...colour, 255], 4 * cell);
    }
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    canvas.setAttribute("aria-label", `${label}, frame ${frame + 1}`);
    [low.textContent, high.textContent] = ends[frame];
  };
}

function start(stage, { shades, flows }) {
  const flow = choice(stage, { label: "Flow", options: flows.map((each) => [each, each.title]) }, load);
  const controls = add(stage, "div", { class: "phyip-film-controls" });
  const screen = add(stage, "div", { class: "phyip-film" });
  let pictures, time, play, timer;

  function draw() {
    for (const show of pictures) show(time.value);
  }

  function stop() {
    clearInterval(timer);
    timer = undefined;
    play.textContent = "Play";
  }

  function advance() {
    time.value += 1;
    draw();
    if (time.value === flow.value.times.length - 1) stop();
  }

  function toggle() {
    if (timer) return stop();
    if ([flow.value.first, flow.value.times.length - 1].includes(time.value)) time.value = 0;
    draw();
    play.textContent = "Pause";
    timer = setInterval(advance, FRAME_MS);
  }

  /** Each flow has a slider of its own, which runs to that flow's last frame. */
  function load() {
    if (timer) stop();
    const { times, first, panels } = flow.value;
    controls.replaceChildren();
    screen.replaceChildren();
    play = button(controls, "Play", toggle);
    const range = { label: "Time", min: 0, max: times.length - 1, step: 1, value: first };
    time = slider(controls, { ...range, format: (frame) => times[frame] }, () => {
      stop();
      draw();
    });
    pictures = panels.map((panel) => picture(screen, panel, shades));
    draw();
  }

  load();
}
