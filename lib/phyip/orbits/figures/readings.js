// Paper 1's headline under each reading. `observer_live.readings_and_verdicts` computes every number and verdict.
const across = (rho) => `${3 + 94 * Math.max(rho, 0)}%`;

/** A claim with its verdict, above a scale of ρ from 0 to 1. It returns the function that shows a result. */
function claimRow(parent, { title, rule, colour, paper }) {
  const row = add(parent, "div", { class: "phyip-judged" });
  add(row, "strong", {}, `${title} `);
  const badge = add(row, "span");
  const scale = add(row, "svg", { width: "100%", height: 40, "aria-hidden": true });
  const words = { fill: "currentColor", "font-size": 12, "text-anchor": "middle" };
  add(scale, "line", { x1: across(0), x2: across(1), y1: 24, y2: 24, stroke: "#999" });
  for (const end of [0, 1]) add(scale, "text", { ...words, x: across(end), y: 39 }, end);
  add(scale, "line", { x1: across(paper), x2: across(paper), y1: 14, y2: 34, stroke: "currentColor" });
  add(scale, "text", { ...words, x: across(paper), y: 10 }, "paper");
  const interval = add(scale, "line", { y1: 24, y2: 24, stroke: colour, "stroke-width": 4 });
  const dot = add(scale, "circle", { cy: 24, r: 6, fill: colour });
  const scores = add(row, "span", { class: "phyip-scores" });
  add(row, "small", {}, ` Needs ${rule}.`);
  return ({ rho: [value, low, high], mape, verdict }) => {
    badge.className = `phyip-verdict ${verdict.replaceAll(" ", "-")}`;
    badge.textContent = verdict;
    dot.setAttribute("cx", across(value));
    interval.setAttribute("x1", across(low));
    interval.setAttribute("x2", across(high));
    scores.textContent = `ρ ${value.toFixed(2)}, MAPE ${mape}%.`;
  };
}

function start(stage, data) {
  const draw = () => {
    const chosen = data.readings[switches.map((each) => each.value).join("/")];
    rows.forEach((show, index) => show(chosen.methods[index]));
    remark.textContent = chosen.remark;
  };
  const switches = Object.entries(data.choices).map(([label, names]) =>
    choice(stage, { label, options: names.map((name) => [name, name]) }, draw),
  );
  const results = add(stage, "div", { "aria-live": "polite" });
  const rows = data.claims.map((claim) => claimRow(results, claim));
  const remark = reading(stage);
  draw();
}
