// The controls that the live figures share. `page.live` puts this file before a figure's own script.
const SVG = "http://www.w3.org/2000/svg";

/** Append an element. One inside an <svg> is an SVG element. `text` is never read as HTML. */
function add(parent, tag, attributes = {}, text = "") {
  const drawn = tag === "svg" || parent.namespaceURI === SVG;
  const element = drawn ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

/** A slider that shows its value. It calls `changed` when it is moved, and `reset` returns it to where it began. */
function slider(parent, { label, min, max, step, value, format = String }, changed) {
  const row = add(parent, "label", { class: "phyip-slider" });
  add(row, "span", {}, label);
  const input = add(row, "input", { type: "range", min, max, step, value, autocomplete: "off", "aria-label": label });
  const shown = add(row, "span", { "aria-hidden": true });
  const control = {
    get value() {
      return input.valueAsNumber;
    },
    set value(number) {
      input.value = number;
      shown.textContent = format(control.value);
      input.setAttribute("aria-valuetext", shown.textContent);
    },
    reset: () => (control.value = value),
  };
  input.addEventListener("input", () => {
    control.value = input.valueAsNumber;
    changed();
  });
  control.reset();
  return control;
}

/** A row of radio buttons, from pairs of a value and its label. The first is chosen unless `value` is given. */
function choice(parent, { label, options, value = options[0][0] }, changed) {
  const group = add(parent, "fieldset", { class: "phyip-choice" });
  add(group, "legend", {}, label);
  const name = `choice-${Math.random()}`;
  const inputs = options.map(([, words]) => {
    const option = add(group, "label");
    const input = add(option, "input", { type: "radio", name, autocomplete: "off" });
    add(option, "span", {}, words);
    return input;
  });
  const control = {
    get value() {
      return options[inputs.findIndex((input) => input.checked)][0];
    },
    set value(wanted) {
      inputs[options.findIndex(([own]) => own === wanted)].checked = true;
    },
    reset: () => (control.value = value),
  };
  group.addEventListener("change", () => changed());
  control.reset();
  return control;
}

function button(parent, label, pressed) {
  const element = add(parent, "button", { type: "button" }, label);
  element.addEventListener("click", () => pressed());
  return element;
}

/** A line of text that a screen reader announces when it changes. */
function reading(parent) {
  return add(parent, "p", { class: "phyip-reading", "aria-live": "polite" });
}

/** Put the live figure in the place of its still picture, which stays if `start` fails. */
function mount(figure, start, data) {
  const still = figure.querySelector("img");
  const stage = document.createElement("div");
  stage.className = "phyip-stage";
  still.before(stage);
  try {
    figure.live = start(stage, data);
    still.remove();
  } catch (error) {
    stage.remove();
    throw error;
  }
}
