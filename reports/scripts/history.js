// A path's history: the chart, and the point that `#at=SECONDS` opens.
"use strict";

{
  const byId = (id) => document.getElementById(id);
  const { columns, shifts, run, unit, runsAt, failed } = JSON.parse(byId("points").textContent);
  const points = columns.time.map((_, index) => {
    const point = Object.fromEntries(Object.entries(columns).map(([name, column]) => [name, column[index]]));
    return { ...point, index, loss: point.sent ? point.lost / point.sent : null };
  });
  const [first, last] = [points[0].time, points.at(-1).time];
  const series = [...new Set(columns.series)].filter((name) => name !== failed);
  series.sort(new Intl.Collator("en", { numeric: true }).compare);
  const FIGURES = {
    loss: { title: "Loss rate (%)", factor: 100 },
    goodput_bps: { title: "Goodput (Mb/s)", factor: 1e-6 },
    rtt_s: { title: "Round trip (ms)", factor: 1e3 },
  };
  let chosen = points.at(-1);
  let end = last;
  let view;
  let drawing = Promise.resolve();

  const digits = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
  const whole = (value) => value.toLocaleString("en");
  const period = () => Number(byId("period").value) || last - first;

  function titleOf({ time, span_s: span, count, failure }) {
    const date = new Date(time * 1000).toISOString().replace("T", " ");
    if (!span) return `${failure ? "Failed attempt" : run[0].toUpperCase() + run.slice(1)} at ${date.slice(0, 19)} UTC`;
    const when = span > 3600 ? `on ${date.slice(0, 10)}` : `in the hour from ${date.slice(0, 13)}:00`;
    return `${whole(count)} ${failure ? "failed attempt" : run}${count > 1 ? "s" : ""} ${when} UTC`;
  }

  function factsOf(point) {
    if (point.failure) return { "What happened": point.failure };
    const median = point.span_s ? " (median)" : "";
    const facts = {
      Run: point.name,
      [run === "run" ? "Setting" : "Made"]: point.series !== run && point.series,
      "Loss rate": point.sent ? `${digits(100 * point.loss)}%` : "not captured",
      Lost: point.sent && `${whole(point.lost)} of ${whole(point.sent)} ${unit}`,
      [`Goodput${median}`]: point.goodput_bps !== null && `${digits(point.goodput_bps / 1e6)} Mb/s`,
      [`Round trip${median}`]: point.rtt_s !== null && `${digits(point.rtt_s * 1e3)} ms`,
    };
    return Object.fromEntries(Object.entries(facts).filter(([, value]) => value));
  }

  function specification(width) {
    const figure = byId("figure").value;
    const start = end - period();
    const within = (time) => start <= time && time <= end;
    const values = points
      .filter((point) => within(point.time) && (point.failure || point[figure] !== null))
      .map((point) => ({
        index: point.index,
        time: point.time * 1000,
        value: point.failure ? 0 : point[figure] * FIGURES[figure].factor,
        series: point.series,
        kind: point.failure ? "failed" : point.span_s ? "pooled" : "single",
        told: { title: titleOf(point), ...factsOf(point) },
      }));
    const margin = Math.max(period() / 60, 2);
    const format = { hours: "%H:%M", minutes: "%H:%M", seconds: "%H:%M:%S", date: "%b %d", week: "%b %d", month: "%b" };
    const x = {
      field: "time",
      type: "temporal",
      // Vega-Lite turns a plain domain of times into expressions that Vega's interpreter gets wrong.
      scale: { type: "utc", domain: { expr: `[${(start - margin) * 1000}, ${(end + margin) * 1000}]` } },
      axis: { title: "Time (UTC)", tickCount: Math.round(width / 110), format: { ...format, quarter: "%b" } },
    };
    const top = Math.max(0, ...values.map((each) => each.value)) * 1.05 || 1;
    const y = { field: "value", type: "quantitative", title: FIGURES[figure].title, scale: { domain: [0, top], nice: true } };
    const legend = series.length > 1 ? { columns: Math.max(2, Math.floor(width / 170)) } : null;
    const bySeries = { field: "series", type: "nominal", scale: { domain: series }, legend };
    const ink = chartConfig.title.color;
    const tooltip = { field: "told", type: "nominal" };
    const size = values.length > 500 ? 22 : 60;
    const layer = (kind, mark, encoding) => ({
      transform: [{ filter: { field: "kind", equal: kind } }],
      mark: { type: "point", size, aria: false, ...mark },
      encoding: { x, y, tooltip, ...encoding },
    });
    const changes = { values: shifts.filter(within).map((time) => ({ time: time * 1000 })) };
    const drawn = new Set(values.map((value) => value.kind));
    const layers = {
      pooled: layer("pooled", { filled: false, strokeWidth: 1, fill: "transparent" }, { color: bySeries, shape: bySeries }),
      single: layer("single", { opacity: 0.8 }, { color: bySeries, shape: bySeries }),
      failed: layer("failed", { shape: "M-1-1L1 1M-1 1L1-1", filled: false, size: 90, color: ink }),
    };
    const ring = { type: "point", filled: false, fill: null, size: 260, color: ink, strokeWidth: 1.5 };
    const marks = [
      { data: changes, mark: { type: "rule", color: ink, strokeDash: [4, 4] }, encoding: { x } },
      ...Object.entries(layers).flatMap(([kind, each]) => (drawn.has(kind) ? [each] : [])),
      { transform: [{ filter: "datum.index === chosen" }], mark: ring, encoding: { x, y } },
    ];
    return {
      width,
      height: 260,
      autosize: { type: "fit-x", contains: "padding" },
      params: [{ name: "chosen", value: chosen.index }],
      data: { values },
      layer: marks,
    };
  }

  function draw() {
    end = Math.min(Math.max(end, first + period()), last);
    byId("earlier").ariaDisabled = end - period() <= first + 0.01;
    byId("later").ariaDisabled = end >= last;
    drawing = drawing.then(async () => {
      view = await drawChart(byId("history"), specification(byId("history").clientWidth));
      view.addEventListener("click", (_, item) => go(item?.datum?.index));
    });
    return drawing;
  }

  function go(index) {
    if (points[index]) location.replace(`#at=${points[index].time}`);
  }

  function open(event) {
    const at = parseFloat(new URLSearchParams(location.hash.slice(1)).get("at"));
    if (Number.isFinite(at)) {
      chosen = points.reduce((best, point) => (Math.abs(point.time - at) < Math.abs(best.time - at) ? point : best));
    }
    const panel = byId("point");
    const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
    panel.querySelector("h3").textContent = titleOf(chosen);
    const facts = Object.entries(factsOf(chosen)).map(([name, value]) => {
      const pair = element("div", "");
      pair.append(element("dt", name), element("dd", value));
      return pair;
    });
    panel.querySelector("dl").replaceChildren(...facts);
    byId("in-report").hidden = !chosen.id;
    byId("record").hidden = byId("command").hidden = !chosen.name;
    if (chosen.id) byId("in-report").href = `report.html#run=${encodeURIComponent(chosen.id)}`;
    if (chosen.name) byId("record").href = `../../${runsAt}/${chosen.name}/run.json`;
    panel.querySelector("pre").textContent = `lossprint analyze ${runsAt}/${chosen.name} --out one-run`;
    byId("previous").ariaDisabled = chosen.index === 0;
    byId("next").ariaDisabled = chosen.index === points.length - 1;
    if (Number.isFinite(at)) panel.scrollIntoView({ block: "nearest" });
    if (event && (chosen.time < end - period() - 0.01 || chosen.time > end)) centre();
    else drawing = drawing.then(() => view?.signal("chosen", chosen.index).runAsync());
  }

  function centre() {
    end = chosen.time + period() / 2;
    draw();
  }

  function move(periods) {
    end += periods * period();
    draw();
  }

  byId("figure").addEventListener("change", draw);
  byId("period").addEventListener("change", centre);
  byId("earlier").addEventListener("click", () => move(-1));
  byId("later").addEventListener("click", () => move(1));
  byId("previous").addEventListener("click", () => go(chosen.index - 1));
  byId("next").addEventListener("click", () => go(chosen.index + 1));
  addEventListener("hashchange", open);
  open();
  atEachWidth(byId("history"), draw);
}
