// The timeline's controls, its list of losses, and its place in the address: #path=NAME&run=ID&from=1.5&to=2.
"use strict";

const PAGE_ROWS = 10;
const FILTER_ROWS = 200;
const MOST_FLOWS = 200;

const byId = (id) => document.getElementById(id);
const [section, chart] = [byId("timeline-view"), byId("timeline-chart")];
const [pathChoice, runChoice, causeChoice, flowChoice] = ["path", "run", "cause", "flow"].map((name) => byId(`choose-${name}`));
const view = { path: null, run: null, from: 0, to: 1, rows: [], page: 0, moment: undefined };

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** Give a run its tables, which `workflows/path/watched.py` packed, and its flows with the most lossy first. */
async function unpack(run) {
  if (run.bins) return;
  const bytes = Uint8Array.from(atob(run.packed), (character) => character.charCodeAt(0));
  const tables = await new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
  for (const [table, columns] of Object.entries(tables)) {
    run[table] = {};
    for (const [name, [unit, steps]] of Object.entries(columns)) {
      let sum = 0;
      run[table][name] = Float64Array.from(steps, (step) => ((sum += step) < 0 ? NaN : sum * unit));
    }
  }
  const counts = new Map();
  run.losses.at?.forEach((_, row) => counts.set(flowOf(run, row), (counts.get(flowOf(run, row)) ?? 0) + 1));
  run.flows = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
}

/** A list that offers no choice is hidden. */
function offer(select, options, chosen, fewest = 2) {
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value, false, value === chosen)));
  select.parentElement.hidden = options.length < fewest;
}

function runName(run) {
  const date = run.unit === "time" && run.origin > 1e8 && `${clock(run.origin).slice(0, 19)} UTC`;
  return [date, run.setting, counted(run.lost, "loss", "losses"), run.id].filter(Boolean).join(", ");
}

async function enter(path, run = path.runs.find((each) => each.leads) ?? path.runs[0]) {
  section.ariaBusy = true;
  await unpack(run);
  Object.assign(view, { path, run, moment: undefined });
  offer(pathChoice, paths.map((each, n) => [n, `${each.name}, ${counted(each.runs.reduce((sum, { lost }) => sum + lost, 0), "loss", "losses")}`]), paths.indexOf(path));
  offer(runChoice, path.runs.map((each, n) => [n, runName(each)]), path.runs.indexOf(run));
  offer(causeChoice, [["", "all"], ...(run.words.cause ?? []).map((cause, code) => [code, names.causes[cause]])], "", 3);
  offer(flowChoice, [["", "all"], ...run.flows.slice(0, MOST_FLOWS).map((flow) => [flow, flow])], "", 3);
  byId("timeline-missing").hidden = true;
  byId("timeline-verdict").hidden = !path.verdict;
  byId("timeline-verdict").textContent = `${path.name}: ${path.verdict}`;
  const listed = run.losses.at?.length ?? run.lost;
  const step = run.unit === "time" ? show(run.step, SECONDS) : counted(run.step, run.unit.slice(0, -1));
  byId("timeline-thinned").textContent = [
    `The curves' finest step is ${step}.`,
    listed < run.lost &&
      `The marks and the list are thinned to an even sample of ${listed.toLocaleString("en")} of this run's ` +
        `${counted(run.lost, "loss", "losses")}; the curves count them all, and losses.parquet lists them all.`,
    path.left_out && `The page leaves out ${counted(path.left_out, "earlier run")}.`,
  ].filter(Boolean).join(" ");
}

/** Show a stretch of the run, moved or widened as far as is needed to make it one. */
function zoom(from, to) {
  const { run } = view;
  const span = Math.min(Math.max(to - from, run.unit === "time" ? 2e-5 : 4), run.length);
  view.from = Math.max(Math.min((from + to - span) / 2, run.length - span), 0);
  view.to = span === run.length ? span : view.from + span;
  const at = run.losses.at ?? [];
  // Times are whole microseconds, and a bound that was typed must hold its own.
  view.rows = range(below(at, view.from - 1e-7), below(at, view.to + 1e-7)).filter(isChosen);
  view.page = 0;
  byId("view-from").value = Number(view.from.toFixed(6));
  byId("view-to").value = Number(view.to.toFixed(6));
  list();
  draw();
}

function isChosen(row) {
  const [cause, flow] = [causeChoice.value, flowChoice.value];
  return (!cause || view.run.losses.cause[row] === Number(cause)) && (!flow || flowOf(view.run, row) === flow);
}

/** Bounds with no more digits than a chart can show. Packets and intervals are whole. */
function rounded(from, to) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(to - from, view.run.unit === "time" ? 1e-4 : 100) / 100));
  return [Math.floor(from / unit + 1e-6) * unit, Math.ceil(to / unit - 1e-6) * unit];
}

/** As `zoom`, for something that the reader did: the address then leads back here. */
function go(from, to, { exactly = false } = {}) {
  zoom(...(exactly ? [from, to] : rounded(from, to)));
  const place = { run: view.run.id, from: byId("view-from").value, to: byId("view-to").value };
  history.replaceState(null, "", `#${new URLSearchParams(view.path === paths[0] ? place : { path: view.path.name, ...place })}`);
}

/** The marked moment if it is in view, and else the middle. Near an end of the run a view cannot be centred on it. */
function pivot() {
  const { moment, from, to } = view;
  return moment >= from && moment <= to ? moment : (from + to) / 2;
}

function centreOn(moment, span) {
  go(moment - span / 2, moment + span / 2);
}

/** Mark a loss, and zoom in on it at least tenfold. */
function closeUp(row) {
  const { run, from, to } = view;
  view.moment = run.losses.at[row];
  centreOn(view.moment, Math.min((to - from) / 10, 20 * run.pace));
}

function toLoss(direction) {
  const { run, from, to } = view;
  const at = run.losses.at ?? [];
  const isWhole = to - from >= run.length;
  const span = isWhole ? Math.min(20 * run.pace, run.length / 4) : to - from;
  const mark = isWhole ? -direction * Infinity : pivot() + direction * Math.max(span / 50, 5e-7);
  let row = below(at, mark) - (direction < 0);
  while (row in at && !isChosen(row)) row += direction;
  if (row in at) centreOn((view.moment = at[row]), span);
}

const MOVES = {
  in: (from, to, span) => centreOn(pivot(), span / 3),
  out: (from, to, span) => go(from - span, to + span),
  earlier: (from, to, span) => go(from - span / 2, to - span / 2),
  later: (from, to, span) => go(from + span / 2, to + span / 2),
  next: () => toLoss(1),
  previous: () => toLoss(-1),
  whole: () => {
    view.moment = undefined;
    go(0, view.run.length);
  },
};
const KEYS = { "+": "in", "=": "in", "-": "out", ArrowLeft: "earlier", ArrowRight: "later", n: "next", p: "previous", 0: "whole" };
const move = (name) => MOVES[name](view.from, view.to, view.to - view.from);

function list() {
  const { run, rows, page } = view;
  byId("selection").hidden = !run.losses.at;
  const isWhole = view.to - view.from >= run.length;
  const where = isWhole ? "in this run" : `from ${byId("view-from").value} to ${byId("view-to").value}${run.unit === "time" ? " s" : ""}`;
  const sampled = run.losses.at?.length < run.lost ? ", in a sample of about 1 in " + digits(run.lost / run.losses.at.length) : "";
  byId("selection-count").textContent = `${rows.length ? counted(rows.length, "loss", "losses") : "No losses"} ${where}${sampled}`;
  const shown = rows.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS);
  const lines = shown.map((row) => {
    const [first, ...rest] = Object.values(describeLoss(run, row));
    const button = Object.assign(element("button", first), { type: "button", title: "Zoom in on this loss" });
    button.addEventListener("click", () => {
      closeUp(row);
      chart.focus();
    });
    return element("tr", element("td", button), ...rest.map((text) => element("td", text)));
  });
  const headings = shown.length ? Object.keys(describeLoss(run, shown[0])).map((text) => element("th", text)) : [];
  byId("losses").classList.toggle("dated", headings.length > 3 && headings[1].textContent === "Time, UTC");
  byId("losses").replaceChildren(element("thead", element("tr", ...headings)), element("tbody", ...lines));
  const [back, on, note] = byId("losses-pages").children;
  byId("losses-pages").hidden = rows.length <= PAGE_ROWS;
  [back.ariaDisabled, on.ariaDisabled] = [!page, (page + 1) * PAGE_ROWS >= rows.length];
  note.textContent = `Rows ${page * PAGE_ROWS + 1} to ${page * PAGE_ROWS + shown.length}`;
  showFilters();
}

function showFilters() {
  const { run, rows, page, from, to } = view;
  const set = (id, text, remark = "") => {
    const box = byId(id).parentElement;
    [box.hidden, byId(id).textContent, box.querySelector("p").dataset.remark] = [!text, text || "", remark];
  };
  const ends = run.hosts?.map((host) => `${host.includes(":") ? "ipv6" : "ip"}.addr == ${host}`) ?? [];
  const ports = flowChoice.value ? flowChoice.value.split(" → ").map((port) => `tcp.port == ${port}`) : [];
  const times = [`frame.time_epoch >= ${(run.origin + from).toFixed(6)}`, `frame.time_epoch <= ${(run.origin + to).toFixed(6)}`];
  set("filter-view", run.hosts && run.unit === "time" && [...ends, ...ports, ...times].join(" && "));
  const first = rows.length > FILTER_ROWS ? page * PAGE_ROWS : 0;
  const listed = rows.slice(first, first + FILTER_ROWS);
  // An offloaded packet holds several segments, so a lost one's sequence number may begin no frame.
  const tests = [["frame.number", "frame"], ["tcp.seq_raw", "seq"]].flatMap(([name, column]) => {
    const values = new Set(listed.map((row) => run.losses[column]?.[row]).filter(Number.isFinite));
    return values.size ? [`${name} in {${[...values].join(", ")}}`] : [];
  });
  const remark = listed.length < rows.length ? ` (rows ${first + 1} to ${first + listed.length} only; zoom in for fewer)` : "";
  set("filter-losses", tests.length && [...ends, `(${tests.join(" || ")})`].join(" && "), remark);
}

let drawing = Promise.resolve();
let wanted = 0;
let brushed = null;

/** Draw the latest view, once any drawing that is under way has ended. */
function draw() {
  const ticket = ++wanted;
  section.ariaBusy = true;
  drawing = drawing.catch(reportError).then(async () => {
    if (ticket !== wanted || !view.run || !chart.clientWidth) return;
    chart.drawnAt = chart.clientWidth;
    chart.style.height = `${chart.clientHeight}px`;
    const drawn = await drawChart(chart, timelineSpec(view, chart.clientWidth));
    chart.style.height = "";
    drawn.addSignalListener("brush", (_, value) => (brushed = value.t));
    drawn.addEventListener("click", (_, item) => item?.datum?.row !== undefined && closeUp(item.datum.row));
    section.ariaBusy = ticket !== wanted;
  });
}

async function follow(fragment) {
  const asked = new URLSearchParams(fragment.slice(1));
  const isPlace = asked.has("run") || asked.has("path");
  if (view.run && !isPlace) return;
  const path = paths.find(({ name }) => name === asked.get("path")) ?? paths[0];
  const named = path.runs.find(({ id }) => id === asked.get("run"));
  await enter(path, named);
  const { run } = view;
  const [at, span, from, to] = ["at", "span", "from", "to"].map((key) => parseFloat(named && asked.get(key)));
  byId("timeline-missing").hidden = !asked.has("run") || Boolean(named);
  byId("timeline-missing").querySelector("code").textContent = asked.get("run");
  if (Number.isFinite(at)) {
    view.moment = Math.max(at - run.origin, 0);
    const half = Math.max(span || 0, Math.min(40 * run.pace, run.length / 4), run.length / 50) / 2;
    zoom(...rounded(view.moment - half, view.moment + half));
  } else if (from < to && Number.isFinite(to - from)) zoom(from, to);
  else zoom(0, run.length);
  if (isPlace) {
    byId("timeline").scrollIntoView();
    chart.focus({ preventScroll: true });
  }
}

const choose = (path, run) => enter(path, run).then(() => move("whole"));
pathChoice.addEventListener("change", () => choose(paths[pathChoice.value]));
runChoice.addEventListener("change", () => choose(view.path, view.path.runs[runChoice.value]));
for (const select of [causeChoice, flowChoice]) select.addEventListener("change", () => zoom(view.from, view.to));
for (const button of section.querySelectorAll("[data-move]")) button.addEventListener("click", () => move(button.dataset.move));
for (const button of section.querySelectorAll("[data-turn]")) {
  button.addEventListener("click", () => {
    if (button.ariaDisabled === "true") return;
    view.page += Number(button.dataset.turn);
    list();
  });
}
for (const input of section.querySelectorAll("input")) {
  input.addEventListener("change", () => {
    const [from, to] = [byId("view-from").valueAsNumber, byId("view-to").valueAsNumber];
    const span = view.to - view.from;
    if (from < to) go(Math.max(from, 0), Math.min(to, view.run.length), { exactly: true });
    else if (Number.isNaN(from + to)) go(view.from, view.to);
    else if (input.id === "view-from") go(from, from + span);
    else go(to - span, to);
  });
}
chart.addEventListener("keydown", (event) => {
  if (!Object.hasOwn(KEYS, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  move(KEYS[event.key]);
});
chart.addEventListener("pointerdown", () => (brushed = null), true);
addEventListener("pointerup", () =>
  // Vega hears of the release too, and must have done with it before its view is replaced.
  setTimeout(() => {
    const [from, to] = brushed ?? [];
    brushed = null;
    if (Math.abs(to - from) > (view.to - view.from) / 200) go(Math.min(from, to), Math.max(from, to));
  }),
);
for (const link of document.querySelectorAll('a[href^="#run="], a[href^="#path="]')) {
  link.addEventListener("click", () => link.hash === location.hash && follow(link.hash));
}
addEventListener("hashchange", () => follow(location.hash));
follow(location.hash).then(() => atEachWidth(chart, (width) => width !== chart.drawnAt && draw()));
