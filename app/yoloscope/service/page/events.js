// The list of events. Rows that are being read never move: newer ones wait behind a button, and older ones go below.
import { $, addDays, address, box, dayName, duration, element, explain, json, repeat, say, sleep } from "./common.js";
import { openPlayer } from "./player.js";

const PAGE = 20, OLDER_PAGE = 50;
const list = $("#event-list"), note = $("#event-note"), day = $("#event-day");
let rows = new Map();  // By id, newest first.
let isLoaded = false, hasOlderPages = false, asked = 0;

const filters = () => ({ camera: $("#event-camera").value, alerts: $("#only-alerts").checked });
const after = (event) => (event.seconds ? ` after ${duration(event.seconds)}` : "");

function describe(event) {
  switch (event.reason ?? event.event) {
    case "cross": return `${event.label} crossed ${event.name}: ${event.side ?? event.direction}`;
    case "enter": return `${event.label} entered ${event.name}`;
    case "leave": return `${event.label} left ${event.name}${after(event)}`;
    case "crowd": return `${event.inside} in ${event.name}`;
    case "lost": return "The camera was lost";
    case "restored": return `The camera is back${after(event)}`;
    case "restarted": return event.seconds === null ? "The box was off" : `The box was off for ${duration(event.seconds)}`;
    default: return `${event.label} in ${event.name}`;
  }
}

const titleOf = (event) => (event.alert ? `${event.alert}: ${describe(event)}` : describe(event));

function subtitleOf(event) {
  const date = event.wall_time.slice(0, 10);
  return `${date === box.today ? "" : `${dayName(date)}, `}${event.wall_time.slice(11, 19)} · ${event.camera}`;
}

class Row {
  constructor(event) {
    this.image = Object.assign(element("img"), { loading: "lazy", alt: "" });
    this.picture = element("button", "", element("span", "thumbnail", this.image));
    this.picture.ariaLabel = "Show the picture";
    this.subtitle = element("span", "quiet");
    this.play = element("span", "clip", "Play");
    this.words = element("button", "", element("span", "words", element("span", "", titleOf(event)), this.subtitle), this.play);
    this.item = element("li", `event-${event.event}`, this.picture, this.words);
    this.picture.onclick = () => this.open(false);
    this.words.onclick = () => this.open(true);
    this.failures = 0;
    this.retryAt = Infinity;
    this.image.onerror = () => { this.retryAt = Date.now() + 1000 * Math.min(60, 2 ** this.failures++); };
    this.update(event);
  }

  open(wantsClip) {
    openPlayer(this.event, titleOf(this.event), subtitleOf(this.event), wantsClip);
  }

  // "Play" keeps its room while it is not shown, so that the row's height stays.
  update(event) {
    if (event.thumbnail && event.thumbnail !== this.event?.thumbnail) this.image.src = address(event.thumbnail);
    this.event = event;
    this.play.style.visibility = event.clip ? "" : "hidden";
    this.item.classList.toggle("playable", !!event.clip);
    this.picture.disabled = this.words.disabled = !(event.clip || event.thumbnail);
    this.refresh();
  }

  refresh() {
    say(this.subtitle, subtitleOf(this.event));
    if (Date.now() < this.retryAt) return;
    this.retryAt = Infinity;
    this.image.src = this.image.src;
  }
}

// Show these events, and no others. Rows that are there already keep their pictures.
function showFirstPage(events) {
  rows = new Map(events.map((event) => [event.id, rows.get(event.id) ?? new Row(event)]));
  list.replaceChildren(...[...rows.values()].map((row) => row.item));
  [isLoaded, hasOlderPages, note.style.minHeight] = [true, false, ""];
  showEnd(events.length < PAGE);
}

function showEnd(isOldest) {
  $("#older").hidden = isOldest;
  const none = day.value ? "None on this day, or before it." : "None yet.";
  say(note, !isOldest ? "" : rows.size ? "There are no older events." : none);
}

function isBeingRead() {
  const { top, bottom } = list.getBoundingClientRect();
  return rows.size > 0 && (hasOlderPages || (top < 0.8 * innerHeight && bottom > 0));
}

// Rows that newer events have pushed off the first page may still be waiting for their clips.
async function updateClips(firstPage) {
  const ids = new Set(firstPage.map((event) => event.id));
  const waiting = [...rows.values()].slice(0, PAGE).find(({ event }) => event.thumbnail && !event.clip && !ids.has(event.id));
  const until = waiting && (Date.parse(waiting.event.wall_time) + 1) / 1000;
  const others = waiting ? await json("api/events", { ...filters(), limit: PAGE, until }) : [];
  for (const event of [...firstPage, ...others]) rows.get(event.id)?.update(event);
}

async function poll() {
  while (!box.today) await sleep(50);
  const mine = asked, until = day.value && addDays(day.value, 1);
  const events = await json("api/events", { ...filters(), limit: PAGE, until });
  await updateClips(events);
  if (mine !== asked) return;
  const hasNew = events.some((event) => !rows.has(event.id));
  if (!isLoaded || (hasNew && !isBeingRead())) showFirstPage(events);
  const held = events.filter((event) => !rows.has(event.id)).length;
  say($("#newer"), day.value ? "Back to now" : `Show ${held}${held === PAGE ? "+" : ""} new`);
  $("#newer").hidden = !held && !day.value;
  day.max = box.today;
  for (const row of rows.values()) row.refresh();
}

function showFailure(error) {
  if (!isLoaded) say(note, `These events could not be loaded. ${explain(error)}`);
}

// The rows of other filters go at once, lest they pass for those of the new ones. Their room stays until those come.
function startOver() {
  asked += 1;
  note.style.minHeight = `${Math.min(innerHeight, list.offsetHeight + note.offsetHeight)}px`;
  rows.clear();
  list.replaceChildren();
  isLoaded = false;
  $("#older").hidden = $("#newer").hidden = true;
  say(note, "Loading…");
  poll().catch(showFailure);
}

async function showOlder() {
  const mine = asked, last = [...rows.keys()].at(-1);
  hasOlderPages = true;
  const events = await json("api/events", { ...filters(), limit: OLDER_PAGE, before: last });
  if (mine !== asked) return;
  for (const event of events.filter((each) => !rows.has(each.id))) {
    rows.set(event.id, new Row(event));
    list.append(rows.get(event.id).item);
  }
  showEnd(events.length < OLDER_PAGE);
}

$("#older").onclick = () => showOlder().catch((error) => say(note, `Older events could not be loaded. ${explain(error)}`));
$("#newer").onclick = () => {
  day.value = "";
  startOver();
};
$("#event-camera").onchange = $("#only-alerts").onchange = day.onchange = startOver;
repeat(poll, 2000, showFailure);
