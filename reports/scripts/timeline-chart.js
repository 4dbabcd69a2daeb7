// The timeline's Vega-Lite specification, for one stretch of one run. `analysis/tracks.py` describes the columns.
"use strict";

const { paths, names, looks } = JSON.parse(document.getElementById("timeline-data").textContent);
const [BLUE, RED, , , , SKY, INK] = chartConfig.range.category;
const AXIS_WIDTH = 74;
const MOST_LANES = 10;
const SPANS = { time: "seconds since the start", packets: "packets sent", intervals: "intervals" };

const digits = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
const known = (value) => (Number.isFinite(value) ? value : null);
const largest = (rows, field) => rows.reduce((most, row) => Math.max(most, row[field] || 0), 0);
const range = (first, after) => Array.from({ length: after - first }, (_, n) => first + n);

/** How many of the ascending values lie below `bound`. */
function below(values, bound) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < bound) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The largest of the units that suits the value, as its size and its name. 999.9 ms would read "1,000 ms". */
const unitFor = (value, units) => units.findLast(([size]) => value >= 0.9995 * size) ?? units[0];
const SECONDS = [[1e-6, "µs"], [1e-3, "ms"], [1, "s"]];
const RATES = [[1, "b/s"], [1e3, "kb/s"], [1e6, "Mb/s"], [1e9, "Gb/s"]];
const BYTES = [[1, "B"], [1e3, "kB"], [1e6, "MB"], [1e9, "GB"]];

function show(value, units) {
  const [size, name] = unitFor(value, units);
  return Number.isFinite(value) ? `${digits(value / size)} ${name}` : "–";
}

/** A run's bins, joined into about `count` columns that cover the view. Each is a whole number of bins wide. */
function columns({ run, from, to }, count, narrowest = 0) {
  const { bins, step } = run;
  const joined = Math.max(Math.ceil(Math.max((to - from) / count, narrowest) / step), 1);
  const width = joined * step;
  const first = Math.max(Math.floor(from / width) - 1, 0);
  const after = Math.min(Math.ceil(to / width) + 1, Math.ceil(run.length / width - 1e-6));
  const found = [];
  let row = below(bins.bin, first * joined);
  for (let number = first; number < after; number++) {
    const [start, end] = [number * width, Math.min((number + 1) * width, run.length)];
    const begin = row;
    while (bins.bin[row] < (number + 1) * joined) row++;
    const of = (name, join, initial) => bins[name]?.subarray(begin, row).reduce(join, initial) ?? NaN;
    const sum = (name) => of(name, (total, value) => total + value, 0);
    const least = (name) => of(name, (best, value) => (value >= best || Number.isNaN(value) ? best : value), NaN);
    const most = (name) => of(name, (best, value) => (value <= best || Number.isNaN(value) ? best : value), NaN);
    // Where nothing happened, what was unacknowledged stays so, and so does the window.
    const lastWindow = bins.window_low_bytes?.[row - 1] && bins.window_high_bytes[row - 1];
    const idle = row === begin;
    found.push({
      t: (start + end) / 2,
      start,
      end,
      lost: sum("lost"),
      sent: run.unit === "packets" ? end - start : sum("sent"),
      // A last column that is cut short would show a rate that never was.
      goodput: end - start < width / 2 && found.length ? NaN : (8 * sum("delivered_bytes")) / (end - start),
      low: least("rtt_low_s"),
      high: most("rtt_high_s"),
      flight: idle ? bins.held_bytes?.[row - 1] : most("flight_bytes"),
      window: idle ? lastWindow : most("window_high_bytes"),
      closed: (idle ? lastWindow : least("window_low_bytes")) === 0,
    });
  }
  return found;
}

/** One mark for all of a cause's losses that would fall on the same spot. */
function lossMarks({ run, from, to, rows }, width, spot) {
  const marks = new Map();
  for (const row of rows) {
    const t = run.losses.at[row];
    const cause = run.words.cause?.[run.losses.cause[row]];
    const key = `${Math.round((((t - from) / (to - from)) * width) / 4)} ${cause} ${spot(row)}`;
    if (!marks.has(key)) marks.set(key, { t, row, count: 0, cause: names.causes[cause] ?? "loss" });
    marks.get(key).count++;
  }
  return [...marks.values()].map((mark) => ({ ...mark, tip: lossTip(run, mark) }));
}

function lossTip(run, { row, count }) {
  return { title: count > 1 ? `The first of ${count} losses here` : "A loss", ...describeLoss(run, row) };
}

/** A loss as the cells of its row, by their headings. */
function describeLoss(run, row) {
  const { losses, words } = run;
  const cells = run.unit === "time" ? { Seconds: losses.at[row].toFixed(6) } : {};
  if (run.unit === "time" && run.origin > 1e8) cells["Time, UTC"] = clock(run.origin + losses.at[row]).slice(11);
  if (losses.packet) cells["Packet, from 0"] = String(losses.packet[row]);
  if (!losses.seq) return cells;
  const evidence = words.evidence[losses.evidence[row]];
  const remarks = [losses.attempt[row] > 1 && `attempt ${losses.attempt[row]}`, losses.timeout[row] && "timeout"];
  return {
    ...cells,
    Flow: flowOf(run, row),
    "Sequence number": String(losses.seq[row]),
    Frame: losses.frame[row] ? String(losses.frame[row]) : "–",
    "Round trip": show(losses.rtt_s[row], SECONDS),
    "Likeliest cause": names.causes[words.cause[losses.cause[row]]],
    Evidence: [names.evidence[evidence] ?? evidence, ...remarks].filter(Boolean).join("; "),
  };
}

const flowOf = ({ losses }, row) => (losses.src_port ? `${losses.src_port[row]} → ${losses.dst_port[row]}` : "");

function clock(epoch) {
  const micros = Math.round(epoch * 1e6);
  const date = new Date(Math.floor(micros / 1e3)).toISOString().slice(0, 19).replace("T", " ");
  return `${date}.${String(micros % 1e6).padStart(6, "0")}`;
}

const layer = (values, mark, encoding) => ({ data: { values }, mark: { clip: true, aria: false, ...mark }, encoding });
const field = (name, more) => ({ field: name, type: "quantitative", ...more });
const SIDE = { title: null, minExtent: AXIS_WIDTH - 8, maxExtent: AXIS_WIDTH - 8, labelLimit: AXIS_WIDTH - 4 };
const upTo = (top, axis) => ({ scale: { domain: [0, top || 1], nice: false }, axis: { ...SIDE, tickCount: 3, ...axis } });
const lanes = (domain) => ({ field: "lane", type: "nominal", scale: { domain }, axis: { ...SIDE, ticks: false, labelPadding: 6 } });
const withUnit = (name) => ({ labelExpr: `datum.label + " ${name}"`, format: ",~r" });
const DASHED = { color: INK, strokeDash: [5, 4], strokeWidth: 1.2 };

/** Whether one tall peak would flatten all the rest. It must not be cut off, so the scale is then logarithmic. */
function towers(peak, values) {
  const sorted = Float64Array.from(values.filter((value) => value > 0)).sort();
  return peak > 6 * sorted[Math.floor(0.75 * sorted.length)];
}

function logarithmic(bottom, top, unit, most) {
  const within = (steps) =>
    range(-6, 9).flatMap((power) => steps.map((step) => Number(`${step}e${power}`))).filter((tick) => tick >= bottom && tick <= top);
  const values = [[1, 2, 5], [1, 3]].map(within).find((ticks) => ticks.length <= most) ?? within([1]);
  const axis = { ...SIDE, values, tickCount: values.length + 1, labelExpr: `format(datum.value, ",~r") + " ${unit}"` };
  return { scale: { type: "log", domain: [bottom, top], nice: false }, axis };
}

function byCause({ run }) {
  const causes = Object.keys(looks).filter((cause) => run.words.cause?.includes(cause));
  if (!causes.length) return { color: { value: RED }, tooltip: { field: "tip" } };
  const domain = causes.map((cause) => names.causes[cause]);
  const legend = { orient: "bottom", columns: 3, symbolSize: 70 };
  const channel = (part) => ({ field: "cause", scale: { domain, range: causes.map((cause) => looks[cause][part]) }, legend });
  return { color: channel(0), shape: channel(1), tooltip: { field: "tip" } };
}

/** Data comes in flights, so columns alone would show dips that are only their own beat against the flights. */
function smoothed(fine, reach) {
  return fine.map(({ t }, n) => {
    let [sum, weights] = [0, 0];
    for (let away = 1 - reach; away < reach; away++) {
      const weight = Number.isFinite(fine[n + away]?.goodput) ? reach - Math.abs(away) : 0;
      [sum, weights] = [sum + (weight && weight * fine[n + away].goodput), weights + weight];
    }
    return { t, goodput: sum / weights };
  });
}

function goodputPanel({ run, path, from, to }, { fine }) {
  if (!run.bins.delivered_bytes) return null;
  const [bound, rate] = path.ceiling ?? [];
  const column = fine[0].end - fine[0].start;
  const reach = Math.max(Math.round(Math.min(Math.max(2 * run.pace, (to - from) / 150), (to - from) / 25) / column), 1);
  const rates = smoothed(fine, reach);
  const peak = largest(rates, "goodput");
  const top = 1.1 * Math.max(peak, rate ?? 0);
  const [size, unit] = unitFor(top, RATES);
  const y = field("y", upTo(top / size, withUnit(unit)));
  const values = rates.map(({ t, goodput }) => ({ t, y: known(goodput / size) }));
  const layers = [layer(values, { type: "line", color: BLUE, interpolate: reach > 1 ? "linear" : "step" }, { y })];
  if (bound) layers.push({ ...layer([{ y: rate / size }], { type: "rule", ...DASHED }, { y }), across: true });
  const key = `over ${show(reach * column, SECONDS)}${bound ? `; dashed: ${bound}, ${show(rate, RATES)}` : ""}`;
  return { title: "Goodput", key, height: 90, layers };
}

function sharePanel({ run }, { coarse }) {
  if (run.bins.delivered_bytes) return null;
  const isShare = run.bins.sent || run.unit === "packets";
  const values = coarse.map(({ start, end, lost, sent }) => ({ t: start, end, y: lost / (isShare ? sent : end - start) }));
  const y = field("y", upTo(1.05 * largest(values, "y"), isShare ? { format: "~%" } : {}));
  const bars = values.filter((column) => Number.isFinite(column.y) && column.y);
  const encoding = { x2: { field: "end" }, y, y2: { datum: 0 } };
  return { title: isShare ? "Share lost" : "Losses a second", height: 110, layers: [layer(bars, { type: "rect", color: RED }, encoding)] };
}

function roundTripPanel(view, { fine, width }) {
  const { run, rows } = view;
  if (!run.bins.rtt_low_s?.some(Number.isFinite)) return null;
  const timed = fine.filter(({ high }) => high > 0);
  const met = run.losses.rtt_s ? rows.filter((row) => run.losses.rtt_s[row] > 0) : [];
  const top = met.reduce((most, row) => Math.max(most, run.losses.rtt_s[row]), largest(timed, "high")) || run.pace;
  const [size, unit] = unitFor(top / 10, SECONDS);
  const isLog = towers(top, timed.map(({ high }) => high));
  const bottom = isLog ? Math.max(Math.min(...timed.map(({ low, high }) => low || high)), 1e-5) / 1.2 : 0;
  const y = field("y", isLog ? logarithmic(bottom / size, (1.3 * top) / size, unit, 6) : upTo((1.12 * top) / size, withUnit(unit)));
  const pause = 3 * Math.max(run.pace, fine[0].end - fine[0].start);
  const values = timed.flatMap(({ t, low, high }, n) => [
    ...(t - timed[n - 1]?.t > pause ? [{ t: t - pause / 2, y: null, low: null }] : []),
    { t, y: high / size, low: Math.max(low, bottom) / size },
  ]);
  const alone = values.filter((point, n) => timed.length < 60 || !(values[n - 1]?.y || values[n + 1]?.y));
  const level = (row) => Math.round(30 * (isLog ? Math.log(run.losses.rtt_s[row] / bottom) / Math.log(top / bottom) : run.losses.rtt_s[row] / top));
  const marks = lossMarks({ ...view, rows: met }, width / 2, level).map((mark) => ({ ...mark, y: run.losses.rtt_s[mark.row] / size }));
  const layers = [
    layer(values, { type: "area", color: SKY, stroke: SKY, strokeWidth: 1.2, strokeJoin: "round" }, { y, y2: { field: "low" } }),
    layer(alone.filter((point) => point.y), { type: "point", color: SKY, size: 14 }, { y }),
    layer(marks, { type: "point", size: 42, clip: false }, { y, ...byCause(view) }),
  ];
  const key = [marks.length && "marks: losses, at the delay they met", isLog && "log scale"].filter(Boolean).join("; ");
  return { title: "Round trip", key, height: 120, layers };
}

function flightPanel({ run, from, to }, { fine }) {
  if (!run.bins.flight_bytes) return null;
  const [flight, window] = [largest(fine, "flight"), largest(fine, "window")];
  const top = 1.1 * Math.max(flight, Math.min(window, 2 * flight)) || window;
  const isLog = towers(flight, fine.map((column) => column.flight));
  const bottom = isLog ? Math.max(top / 1000, Math.min(...fine.map((column) => column.flight || top)) / 2) : 0;
  const [size, unit] = unitFor(isLog ? 10 * bottom : top / 3, BYTES);
  const y = field("y", isLog ? logarithmic(bottom / size, top / size, unit, 4) : upTo(top / size, withUnit(unit)));
  const values = (name) => fine.map((column) => ({ t: column.t, y: known(Math.max(column[name], bottom) / size), foot: bottom / size }));
  const closed = fine.filter(({ closed, t }) => closed && t >= from && t <= to).map(({ t }) => ({ t, y: bottom / size }));
  const layers = [
    layer(values("flight"), { type: "area", color: BLUE, opacity: 0.45, interpolate: "step" }, { y, y2: { field: "foot" } }),
    layer(values("window"), { type: "line", interpolate: "step", ...DASHED }, { y }),
    layer(closed, { type: "point", shape: "triangle-up", color: RED, size: 50, clip: false }, { y }),
  ];
  const inSight = fine.some((column) => column.window < top);
  const key = inSight
    ? `dashed: the receiver's window${closed.length ? "; ▲ it closed" : ""}`
    : window ? `the receiver's window is far above, at ${show(window, BYTES)}` : "the receiver's window is not known";
  return { title: "In flight", key: key + (isLog ? "; log scale" : ""), height: 90, layers };
}

function limitPanel({ run, from, to }) {
  const { at, until, limit } = run.limits;
  if (!at?.length) return null;
  const lane = (code) => names.limits[run.words.limit[code]];
  const values = Array.from(at, (t, n) => ({ t, end: until[n], lane: lane(limit[n]) })).filter(({ t, end }) => t < to && end > from);
  const domain = [...new Set(limit)].sort((a, b) => a - b).map(lane);
  const clipped = values.map((row) => ({ ...row, t: Math.max(row.t, from), end: Math.min(row.end, to) }));
  const y = lanes(domain);
  y.scale.padding = 0.2;
  const encoding = { x2: { field: "end" }, y, tooltip: { field: "lane" } };
  return { title: "Limit", key: "what held most flows back", height: 15 * domain.length, layers: [layer(clipped, { type: "rect", color: BLUE }, encoding)] };
}

function lossPanel(view, { width }) {
  const { run } = view;
  if (!run.losses.at?.length) return null;
  const own = run.flows.slice(0, MOST_LANES).sort();
  // A lane has room for one port, so it takes the one that tells the flows apart.
  const ports = [0, 1].map((side) => own.map((flow) => Number(flow.split(" → ")[side])));
  const [near, far] = ports.map((side) => new Set(side).size * 1e5 + Math.max(...side));
  const labels = new Map(own.map((flow, n) => [flow, flow ? `port ${ports[near > far ? 0 : 1][n]}` : "lost"]));
  const lane = (row) => labels.get(flowOf(run, row)) ?? "other flows";
  const domain = [...new Set(labels.values()), ...(run.flows.length > MOST_LANES ? ["other flows"] : [])];
  const marks = lossMarks(view, width, lane).map((mark) => ({ ...mark, lane: lane(mark.row) }));
  const layers = [layer(marks, { type: "point", size: 56, clip: false }, { y: lanes(domain), ...byCause(view) })];
  return { title: "Losses", key: run.losses.seq && "by flow and likeliest cause", height: 8 + 15 * domain.length, layers };
}

function columnTip(run, column) {
  const { start, end, lost, sent, goodput, low, high, flight, window } = column;
  const entries = {
    title: `${Number(start.toFixed(6))} to ${Number(end.toFixed(6))}${run.unit === "time" ? " s" : ""}`,
    Lost: Number.isFinite(sent) ? `${lost} of ${counted(sent, "packet")}` : String(lost),
    Goodput: show(goodput, RATES),
    "Round trip": high > low ? `${show(low, SECONDS)} to ${show(high, SECONDS)}` : show(high, SECONDS),
    "In flight": show(flight, BYTES),
    Window: show(window, BYTES),
  };
  return Object.fromEntries(Object.entries(entries).filter(([, text]) => text !== "–"));
}

/** `view` has the path, the run, the stretch `from` and `to`, the `rows` of its losses, and any finding's `moment`. */
function timelineSpec(view, outerWidth) {
  const { run, from, to, moment } = view;
  const width = outerWidth - AXIS_WIDTH - 12;
  const coarse = columns(view, Math.min(width / 4, 150), Math.min(run.pace, (to - from) / 25));
  const fine = columns(view, width / 2);
  if (fine.length === 1) fine.splice(0, 1, { ...fine[0], t: from }, { ...fine[0], t: to }); // A curve needs two points.
  const shared = { width, coarse, fine };
  const panels = [goodputPanel, sharePanel, roundTripPanel, flightPanel, limitPanel, lossPanel]
    .map((panel) => panel(view, shared))
    .filter(Boolean);
  const hover = coarse
    .filter(({ start, end }) => start < to && end > from)
    .map((column) => ({ t: Math.max(column.start, from), end: Math.min(column.end, to), tip: columnTip(run, column) }));
  const vconcat = panels.map(({ title, key, height, layers }, n) => {
    const isLast = n === panels.length - 1;
    const ticks = { tickCount: Math.round(width / 100), labelFlush: true, ...(run.unit === "time" ? {} : { tickMinStep: 1 }) };
    const axis = { ...ticks, title: isLast ? SPANS[run.unit] : null, labels: isLast || !n, ticks: isLast || !n };
    const x = field("t", { scale: { domain: [from, to], nice: false, zero: false }, axis });
    const under = layer(hover, { type: "rect", color: "transparent" }, { x2: { field: "end" }, tooltip: { field: "tip" } });
    const over = moment === undefined ? [] : [layer([{ t: moment }], { type: "rule", color: INK, strokeDash: [2, 2] }, {})];
    const placed = [{ ...under, name: `panel${n}` }, ...layers, ...over].map(({ across, ...each }) => ({
      ...each,
      encoding: across ? each.encoding : { x, ...each.encoding },
    }));
    const text = { text: title, frame: "group", dx: 8 - AXIS_WIDTH, offset: 5 };
    const heading = !key ? text : width > 560 ? { ...text, text: `${title} (${key})` } : { ...text, subtitle: key, subtitleFontSize: 11, subtitleColor: chartConfig.axis.labelColor };
    return { title: heading, width, height, layer: placed };
  });
  const select = { type: "interval", encodings: ["x"], translate: false, zoom: false, mark: { fill: SKY, fillOpacity: 0.3, stroke: SKY } };
  return { params: [{ name: "brush", select, views: panels.map((_, n) => `panel${n}`) }], spacing: 10, vconcat };
}
