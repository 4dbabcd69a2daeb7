// Draws each `parts.chart` once it is unfolded, and again when its width changes.
"use strict";

const chartConfig = JSON.parse(document.getElementById("chart-config").textContent);

/** Draw a Vega-Lite specification in place of what `element` showed before, and resolve to its Vega view. */
async function drawChart(element, spec) {
  element.drawn?.finalize();
  const own = ["role", "aria-label"].map((name) => [name, element.getAttribute(name)]);
  // `ast` has expressions interpreted, since the page's policy forbids compiling them.
  const options = { mode: "vega-lite", config: chartConfig, renderer: "svg", actions: false, ast: true };
  element.drawn = await vegaEmbed(element, spec, { ...options, defaultStyle: false, tooltip: { theme: "page" } });
  // Vega has named the element "Vega visualization".
  for (const [name, value] of own) if (value) element.setAttribute(name, value);
  return element.drawn.view;
}

/** Call `draw(width)` whenever `element` shows at a new width. One call ends before the next begins. */
function atEachWidth(element, draw) {
  let drawnAt = 0;
  let last = Promise.resolve();
  new ResizeObserver(() => {
    const width = element.clientWidth;
    if (!width || width === drawnAt) return;
    drawnAt = width;
    last = last.then(() => new Promise(setTimeout)).then(() => width === drawnAt && draw(width));
  }).observe(element);
}

for (const element of document.querySelectorAll(".chart[data-spec]")) {
  atEachWidth(element, (width) => {
    const spec = JSON.parse(element.nextElementSibling.textContent);
    // Vega does not wrap a legend, so it is told how many entries fit in a row.
    const config = { ...spec.config, legend: { columns: Math.max(2, Math.floor(width / 150)), ...spec.config?.legend } };
    return drawChart(element, { ...spec, config, width, autosize: { type: "fit-x", contains: "padding" } });
  });
}
