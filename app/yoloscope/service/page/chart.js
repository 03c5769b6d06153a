// One line's or zone's history: six hours by the quarter, a day by the hour, or thirty days.
import { $, addDays, addMinutes, address, box, dayName, duration, element, explain, json, repeat, say, sleep } from "./common.js";

const WHOLE = 0.99;
const SPANS = {
  "15min": { minutes: 15, columns: 24, labelEvery: 4 },
  hour: { minutes: 60, columns: 24, labelEvery: 3 },
  day: { minutes: 1440, columns: 30, labelEvery: 7 },
};
const SHORT = { day: "numeric", month: "short" };
let by = "hour";
let at = null;  // A time that the chart holds, or null to follow the present.
let shown = null, picked = null, asked = 0;

const unique = (values) => [...new Set(values)];
const sum = (values) => values.reduce((total, value) => total + value, 0);
const figure = (value) => value.toLocaleString(undefined, { maximumFractionDigits: value < 1 ? 2 : 1 });
const keyOf = (each) => JSON.stringify([each.camera, each.region]);

function rangeAt(time) {
  const day = time.slice(0, 10), { minutes, columns } = SPANS[by];
  const hours = by === "15min" ? 6 * Math.floor(time.slice(11, 13) / 6) : 0;
  const since = addMinutes(`${by === "day" ? addDays(day, 1 - columns) : day}T00:00`, 60 * hours);
  return { since, until: addMinutes(since, minutes * columns) };
}

function fill(select, options) {
  if (select.dataset.options === JSON.stringify(options)) return;
  const value = select.value;
  select.dataset.options = JSON.stringify(options);
  select.replaceChildren(...options.map(([key, text]) => new Option(text, key, false, key === value)));
}

// The choices are those of all time, so a class stays chosen on a day that has none of it.
function showChoices(regions) {
  $("#no-regions").hidden = regions.length > 0;
  $("#chart-parts").hidden = !regions.length;
  fill($("#region"), regions.map((each) => [keyOf(each), `${each.camera} · ${each.region}`]));
  const chosen = regions.find((each) => keyOf(each) === $("#region").value);
  const labels = unique([...chosen?.classes ?? [], $("#label").value].filter(Boolean)).sort();
  fill($("#label"), [["", "All classes"], ...labels.map((label) => [label, label])]);
  $("#label").hidden = labels.length < 2 && !$("#label").value;
  $("#measure").hidden = !chosen?.is_zone;
  return chosen;
}

async function load() {
  while (!box.today) await sleep(50);
  const mine = ++asked, time = at ?? box.now, range = rangeAt(time);
  Object.assign($("#chart-day"), { max: box.today }, document.activeElement === $("#chart-day") ? {} : { value: time.slice(0, 10) });
  $("#later").disabled = range.until > box.now;
  const regions = await json("api/regions");
  if (mine !== asked) return;
  const chosen = showChoices(regions), label = $("#label").value;
  if (!chosen) return;
  const filters = { by, camera: chosen.camera, region: chosen.region, ...(label ? { class: label } : { together: true }) };
  const rows = await json("api/counts", { ...filters, ...range });
  if (mine !== asked) return;
  $("#csv-shown").href = address("api/counts", { ...filters, ...range, format: "csv" });
  $("#csv-all").href = address("api/counts", { ...filters, since: 0, format: "csv" });
  shown = { by, ...range, rows, chosen };
  draw();
}

// The box gives no rows from before its first day, or for what is yet to come. A day on which the clocks change has
// 23 or 25 hours.
function columnsOf({ by, since, until, rows }) {
  const { minutes } = SPANS[by], nameOf = (row) => (by === "day" ? `${row.period}T00:00` : row.period);
  const names = by === "day" ? [] : unique(rows.map(nameOf));
  for (let next = names.length ? addMinutes(names.at(-1).slice(0, 16), minutes) : since; next < until; next = addMinutes(next, minutes)) {
    names.push(next);
  }
  return names.map((name) => {
    const own = rows.filter((row) => nameOf(row) === name);
    return { name, rows: own, watched: own[0]?.watched ?? 0, isFuture: !own.length && name > box.now };
  });
}

// Each series has a bar in every column. `of` gives its value for some rows, or null where that is unknown.
function seriesOf({ rows, chosen }) {
  const known = (some, key) => some.map((row) => row[key] ?? null).filter((value) => value !== null);
  const summary = (key, reduce) => (some) => (known(some, key).length ? reduce(known(some, key)) : null);
  const mean = (values) => sum(values) / values.length, most = (values) => Math.max(...values);
  const measure = chosen.is_zone ? $("#measure").value : "count";
  if (measure === "wait") return [{ name: "mean wait", of: summary("mean_seconds", most), spell: duration, peak: "longest mean wait" }];
  if (measure === "inside") {
    return [
      { name: "inside on average", of: summary("mean_inside", mean), spell: figure },
      { name: "at most", of: summary("most_inside", most), spell: figure },
    ];
  }
  return unique(rows.map((row) => row.side)).map((side) => (
    { name: side, of: (some) => summary("count", sum)(some.filter((row) => row.side === side)), spell: figure }
  ));
}

function rangeName({ by, since, until }) {
  const first = since.slice(0, 10), last = addMinutes(until, -1).slice(0, 10);
  if (by === "day") return `${dayName(first, SHORT)} – ${dayName(last, SHORT)}`;
  const day = first === box.today ? "Today" : dayName(first);
  return by === "hour" ? day : `${day}, ${since.slice(11)}–${until.slice(11)}`;
}

function draw() {
  const series = seriesOf(shown), columns = columnsOf(shown);
  say($("#range"), `${shown.chosen.camera} · ${shown.chosen.region} · ${rangeName(shown)}`);
  $("#legend").replaceChildren(
    ...series.map((each, n) => {
      const value = each.of(shown.rows);
      return element("span", "", element("i", `side-${n % 4}`), element("b", "", value === null ? "?" : each.spell(value)), " ", each.peak ?? each.name);
    }),
    element("span", "quiet", element("i", "unknown"), "not watched"),
  );
  const values = columns.map((column) => series.map((each) => each.of(column.rows)));
  const spell = series[0]?.spell ?? figure, most = Math.max(...values.flat(), 1);
  const unit = spell === duration && most > 60 ? (most > 3600 ? 3600 : 60) : 1;
  const top = unit * roundUp(most / unit);
  $("#scale").replaceChildren(...[top, top / 2, 0].map((value) => element("span", "", spell(value))));
  const focused = document.activeElement?.dataset.period;
  $("#detail").textContent = "Tap a column for its numbers.";
  $("#bars").replaceChildren(...columns.map((column, place) => {
    const heights = values[place].map((value) => (value === null ? null : value / top));
    return drawColumn(column, place, heights, describe(column, series, values[place]));
  }));
  [...$("#bars").children].find((button) => button.dataset.period === focused)?.focus({ preventScroll: true });
}

function roundUp(most) {
  const unit = 10 ** Math.floor(Math.log10(most));
  return [1, 2, 3, 4, 6, 8, 10].map((step) => step * unit).find((top) => top >= most && top % 2 === 0);
}

function describe(column, series, values) {
  const when = shown.by === "day" ? dayName(column.name.slice(0, 10)) : column.name.slice(11, 16);
  if (column.isFuture) return `${when}: yet to come`;
  if (column.rows.every((row) => row.count === null)) return `${when}: unknown, the camera was not watched`;
  const figures = series.map((each, n) => `${values[n] === null ? "no figure for" : each.spell(values[n])} ${each.name}`).join(", ");
  const share = column.watched < 0.01 ? "under 1" : Math.floor(column.watched * 100);
  return `${when}: ${figures}${column.watched < WHOLE ? `, but watched for only ${share}% of it` : ""}`;
}

// Hatching stands for the share of the period that was not watched.
function drawColumn(column, place, heights, text) {
  const button = element("button", "column");
  button.title = button.ariaLabel = text;
  button.dataset.period = column.name;
  button.disabled = column.isFuture;
  if (!column.isFuture && column.watched < WHOLE) {
    const gap = button.appendChild(element("span", "unknown"));
    gap.style.height = `${Math.max(4, 100 * (1 - column.watched))}%`;
  }
  heights.forEach((height, n) => {
    if (height !== null) button.appendChild(element("span", `bar side-${n % 4}`)).style.height = `${100 * height}%`;
  });
  if (place % SPANS[shown.by].labelEvery === (shown.by === "day" ? 5 : 0)) {
    const time = column.name.slice(11, shown.by === "hour" ? 13 : 16);
    button.append(element("small", "", shown.by === "day" ? dayName(column.name.slice(0, 10), SHORT) : time));
  }
  if (column.name === picked) {
    button.classList.add("picked");
    $("#detail").textContent = text;
  }
  button.onclick = () => { picked = column.name; draw(); };
  return button;
}

function showFailure(error) {
  if (!shown) say($("#detail"), `These counts could not be loaded. ${explain(error)}`);
}

// The figures of other filters go at once, lest they pass for those of the new ones.
function startOver() {
  shown = null;
  for (const part of ["#legend", "#scale", "#bars"]) $(part).replaceChildren();
  for (const link of ["#csv-shown", "#csv-all"]) $(link).removeAttribute("href");
  say($("#range"), "\u00a0");
  say($("#detail"), "Loading…");
  load().catch(showFailure);
}

function goTo(time) {
  at = rangeAt(time).until > box.now ? null : time;
  startOver();
}

for (const button of document.querySelectorAll("[data-by]")) {
  button.onclick = () => {
    by = button.dataset.by;
    for (const each of document.querySelectorAll("[data-by]")) each.setAttribute("aria-pressed", each === button);
    goTo(picked && shown?.since <= picked && picked < shown.until && by !== "day" ? picked.slice(0, 16) : at ?? box.now);
  };
}
const step = (direction) => goTo(addMinutes(at ?? box.now, direction * SPANS[by].minutes * SPANS[by].columns));
$("#earlier").onclick = () => step(-1);
$("#later").onclick = () => step(1);
$("#chart-day").onchange = ({ target }) => { if (target.value && target.validity.valid) goTo(`${target.value}T${(at ?? box.now).slice(11)}`); };
$("#region").onchange = $("#label").onchange = startOver;
$("#measure").onchange = () => shown && draw();
repeat(load, 5000, showFailure);
