// ipywidgets typesets its labels through MathJax 2's queue, which MathJax 3 lacks. No label here holds maths.
// MathJax 3 replaces the global object as it loads, so the queue is added to whichever one is current.
{
  let current = window.MathJax;
  Object.defineProperty(window, "MathJax", {
    configurable: true,
    get: () => (current?.version ? Object.assign(current, { Hub: { Queue() {} } }) : current),
    set: (value) => (current = value),
  });
}
