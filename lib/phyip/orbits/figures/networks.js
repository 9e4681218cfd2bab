// The forward passes of orbits/small.py's StepNetwork and of orbits/transformer.py's continuous OrbitTransformer.
// A position is [x, y] in AU. A network maps its latest positions, oldest first, to the next one.

/** A state dict whose tensors are base64 float32, as flat arrays. */
function decoded(state) {
  const floats = (text) => [...new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer)];
  return Object.fromEntries(Object.entries(state).map(([name, text]) => [name, floats(text)]));
}

function linear(weights, name, input) {
  const matrix = weights[`${name}.weight`];
  const output = weights[`${name}.bias`].slice();
  for (let row = 0, at = 0; row < output.length; row++) {
    let sum = 0;
    for (let column = 0; column < input.length; column++) sum += matrix[at++] * input[column];
    output[row] += sum;
  }
  return output;
}

/** x times the normal distribution function, by Abramowitz and Stegun's 7.1.26, which is within 1e-7. */
function gelu(x) {
  const t = 1 / (1 + 0.3275911 * Math.abs(x) * Math.SQRT1_2);
  const series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  const tail = 0.5 * series * Math.exp(-0.5 * x * x);
  return x * (x < 0 ? tail : 1 - tail);
}

function layerNorm(weights, name, input) {
  let mean = 0;
  let variance = 0;
  for (const value of input) mean += value / input.length;
  for (const value of input) variance += (value - mean) ** 2 / input.length;
  const scale = 1 / Math.sqrt(variance + 1e-5);
  const gain = weights[`${name}.weight`];
  const bias = weights[`${name}.bias`];
  return input.map((value, i) => (value - mean) * scale * gain[i] + bias[i]);
}

const summed = (a, b) => a.map((value, i) => value + b[i]);

/** What the token at `time` reads from itself and those before it. Each of `projected` is a query, key and value. */
function attend(projected, time, heads) {
  const query = projected[time];
  const width = query.length / 3;
  const size = width / heads;
  const mixed = Array(width).fill(0.0);
  const scores = Array(time + 1).fill(0.0);
  for (let first = 0; first < width; first += size) {
    for (let past = 0; past <= time; past++) {
      let score = 0;
      for (let i = first; i < first + size; i++) score += query[i] * projected[past][width + i];
      scores[past] = score / Math.sqrt(size);
    }
    const largest = Math.max(...scores);
    const shares = scores.map((score) => Math.exp(score - largest));
    const total = shares.reduce((a, b) => a + b);
    for (let past = 0; past <= time; past++) {
      for (let i = first; i < first + size; i++) mixed[i] += (shares[past] / total) * projected[past][2 * width + i];
    }
  }
  return mixed;
}

/** One block's outputs, from the time `first` on. */
function block(weights, name, hidden, heads, first) {
  const projected = hidden.map((token) => linear(weights, `${name}.attn.c_attn`, layerNorm(weights, `${name}.ln_1`, token)));
  return hidden.slice(first).map((token, i) => {
    const read = summed(token, linear(weights, `${name}.attn.c_proj`, attend(projected, first + i, heads)));
    const wide = linear(weights, `${name}.mlp.c_fc`, layerNorm(weights, `${name}.ln_2`, read));
    return summed(read, linear(weights, `${name}.mlp.c_proj`, wide.map(gelu)));
  });
}

function transformer({ state, blocks, heads, width, position_scale, displacement_scale }) {
  const weights = decoded(state);
  return (positions) => {
    let hidden = positions.map((position, time) => {
      const scaled = position.map((value) => value / position_scale);
      return summed(linear(weights, "input_combiner", scaled), weights["pos_emb.weight"].slice(time * width, (time + 1) * width));
    });
    for (let index = 0; index < blocks; index++) {
      const first = index === blocks - 1 ? hidden.length - 1 : 0; // the head reads only the last time
      hidden = block(weights, `blocks.${index}`, hidden, heads, first);
    }
    const move = linear(weights, "output_head", layerNorm(weights, "ln_f", hidden[0]));
    return positions.at(-1).map((value, axis) => value + displacement_scale * move[axis]);
  };
}

function perceptron({ state, blocks, bend_scale }) {
  const weights = decoded(state);
  return ([before, now]) => {
    const move = now.map((value, axis) => value - before[axis]);
    let hidden = [...now, ...move];
    for (let index = 0; index < blocks; index++) hidden = linear(weights, `blocks.${index}.0`, hidden).map(gelu);
    const bend = linear(weights, "output_head", hidden);
    return now.map((value, axis) => value + move[axis] + bend_scale * bend[axis]);
  };
}

/** The forecast of a network that `kick.py` describes. It is given any history, and reads as much as it can. */
function network(description) {
  const forecast = { transformer, perceptron }[description.kind](description);
  return (history) => forecast(history.slice(-description.context));
}
