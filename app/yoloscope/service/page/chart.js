// One line's or zone's counts: the hours of a day, or thirty days.
import { $, addDays, box, dayName, element, json, repeat, sleep } from "./common.js";

const DAYS = 30;
const WHOLE = 0.99;
let by = "hour", stepsBack = 0, rows = [], shown = null, picked = null, asked = 0;

const unique = (values) => [...new Set(values)];
const total = (some) => some.reduce((sum, row) => sum + (row.count ?? 0), 0);
const keyOf = (row) => JSON.stringify([row.camera, row.region]);

async function load() {
  while (!box.today) await sleep(50);
  const length = by === "hour" ? 1 : DAYS, mine = ++asked;
  const until = addDays(box.today, 1 - stepsBack * length), since = addDays(until, -length);
  const answer = await json("api/counts", { by, since, until });
  if (mine !== asked) return;
  [rows, shown] = [answer, { by, since, last: addDays(until, -1), isPresent: !stepsBack }];
  draw();
}

function fill(select, options) {
  if (select.dataset.options === JSON.stringify(options)) return;
  const value = select.value;
  select.dataset.options = JSON.stringify(options);
  select.replaceChildren(...options.map(([key, text]) => new Option(text, key, false, key === value)));
}

// The box gives no rows from before its first day, or for hours that are yet to come.
function columnsOf(own) {
  const days = () => Array.from({ length: DAYS }, (_, n) => addDays(shown.since, n));
  const names = shown.by === "day" ? days() : unique(own.map((row) => row.period));
  const hours = names.length ? Number(names.at(-1).slice(11, 13)) + 1 : 0;
  const rest = shown.by === "day" ? [] : Array.from({ length: 24 - hours }, (_, n) => `${shown.since}T${String(hours + n).padStart(2, "0")}:00`);
  return [...names, ...rest].map((name) => {
    const found = own.filter((row) => row.period === name);
    return { name, rows: found, watched: found[0]?.watched ?? 0, isFuture: shown.isPresent && rest.includes(name) };
  });
}

function draw() {
  const hasRegions = rows.length > 0 || !shown.isPresent;
  $("#no-regions").hidden = hasRegions;
  $("#chart-parts").hidden = !hasRegions;
  if (rows.length) fill($("#region"), unique(rows.map(keyOf)).map((key) => [key, JSON.parse(key).join(" · ")]));
  const own = rows.filter((row) => keyOf(row) === $("#region").value);
  const labels = unique(own.map((row) => row.class).filter((label) => label !== null)).sort();
  fill($("#label"), [["", "All classes"], ...labels.map((label) => [label, label])]);
  $("#label").hidden = labels.length < 2;
  const label = $("#label").value, sides = unique(own.map((row) => row.side));
  const count = (some, side) => total(some.filter((row) => row.side === side && (!label || row.class === label)));

  const short = { day: "numeric", month: "short" };
  const range = `${dayName(shown.since, short)} – ${dayName(shown.last, short)}`;
  $("#range").textContent = shown.by === "day" ? range : shown.isPresent ? "Today" : dayName(shown.since);
  $("#later").disabled = shown.isPresent;
  const isKnown = own.some((row) => row.count !== null);
  $("#legend").replaceChildren(
    ...sides.map((side, n) => element("span", "", element("i", `side-${n % 4}`), element("b", "", isKnown ? count(own, side).toLocaleString() : "?"), " ", side)),
    element("span", "quiet", element("i", "unknown"), "not watched"),
  );

  const columns = columnsOf(own);
  const top = roundUp(Math.max(...columns.flatMap((column) => sides.map((side) => count(column.rows, side))), 1));
  $("#scale").replaceChildren(...[top, top / 2, 0].map((value) => element("span", "", value.toLocaleString())));
  const focused = document.activeElement?.dataset.period;
  $("#detail").textContent = "Tap a column for its numbers.";
  $("#bars").replaceChildren(...columns.map((column, place) => {
    const counts = sides.map((side) => count(column.rows, side));
    return drawColumn(column, place, counts.map((value) => value / top), describe(column, sides, counts));
  }));
  [...$("#bars").children].find((button) => button.dataset.period === focused)?.focus({ preventScroll: true });
}

function roundUp(most) {
  const unit = 10 ** Math.floor(Math.log10(most));
  return [1, 2, 3, 4, 6, 8, 10].map((step) => step * unit).find((top) => top >= most && top % 2 === 0);
}

const isUnknown = (column) => column.rows.every((row) => row.count === null);

function describe(column, sides, counts) {
  const when = shown.by === "day" ? dayName(column.name) : column.name.slice(11, 16);
  if (column.isFuture) return `${when}: yet to come`;
  if (isUnknown(column)) return `${when}: unknown, the camera was not watched`;
  const figures = sides.map((side, n) => `${counts[n].toLocaleString()} ${side}`).join(", ");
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
  if (!isUnknown(column)) {
    heights.forEach((height, n) => { button.appendChild(element("span", `bar side-${n % 4}`)).style.height = `${100 * height}%`; });
  }
  if (shown.by === "day" ? place % 7 === 5 : place % 3 === 0) {
    button.append(element("small", "", shown.by === "day" ? dayName(column.name, { day: "numeric", month: "short" }) : column.name.slice(11, 13)));
  }
  if (column.name === picked) {
    button.classList.add("picked");
    $("#detail").textContent = text;
  }
  button.onclick = () => { picked = column.name; draw(); };
  return button;
}

const reload = () => load().catch(() => {});
for (const button of document.querySelectorAll("[data-by]")) {
  button.onclick = () => {
    [by, stepsBack] = [button.dataset.by, 0];
    for (const each of document.querySelectorAll("[data-by]")) each.setAttribute("aria-pressed", each === button);
    reload();
  };
}
$("#earlier").onclick = () => { stepsBack += 1; reload(); };
$("#later").onclick = () => { stepsBack = Math.max(0, stepsBack - 1); reload(); };
$("#region").onchange = $("#label").onchange = draw;
repeat(load, 5000);
