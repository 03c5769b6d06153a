// The latest events, and the player for their clips.
import { $, address, box, dayName, element, json, repeat, sleep } from "./common.js";

const PAGE = 20;
const LEAD_SECONDS = 5;
const player = $("#player"), video = $("video", player), picture = $("img", player), unplayable = $(".problem", player);
let limit = PAGE, asked = 0, items = new Map();

function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function titleOf(event) {
  const crossed = `${event.label} crossed ${event.name}: ${event.side ?? event.direction}`;
  switch (event.event) {
    case "cross": return crossed;
    case "enter": return `${event.label} entered ${event.name}`;
    case "leave": return `${event.label} left ${event.name} after ${duration(event.seconds)}`;
    case "alert": return `${event.alert}: ${event.direction ? crossed : `${event.label} in ${event.name}`}`;
    case "lost": return "The camera was lost";
    default: return `The camera is back${event.seconds ? ` after ${duration(event.seconds)}` : ""}`;
  }
}

function play(event) {
  $("h3", player).textContent = titleOf(event);
  for (const link of player.querySelectorAll("a")) link.href = address(event.clip ?? event.thumbnail);
  [video.hidden, picture.hidden, unplayable.hidden] = [!event.clip, !!event.clip, true];
  if (event.thumbnail) picture.src = address(event.thumbnail);
  else picture.removeAttribute("src");
  if (event.clip) {
    video.src = `${address(event.clip)}#t=${Math.max(0, event.clip_seconds - LEAD_SECONDS)}`;
    video.play().catch(() => {});
  }
  player.showModal();
}

function offerDownload() {
  [video.hidden, picture.hidden, unplayable.hidden] = [true, !picture.hasAttribute("src"), false];
}

function itemFor(event) {
  const day = event.wall_time.slice(0, 10);
  const when = `${day === box.today ? "" : `${dayName(day)}, `}${event.wall_time.slice(11, 19)}`;
  const thumbnail = element("span", "thumbnail");
  if (event.thumbnail) {
    Object.assign(thumbnail.appendChild(element("img")), { loading: "lazy", alt: "", src: address(event.thumbnail) });
  }
  const words = element("span", "words", element("span", "", titleOf(event)), element("span", "quiet", `${when} · ${event.camera}`));
  const button = element("button", "", thumbnail, words);
  if (event.clip) button.append(element("span", "clip", "Play"));
  button.disabled = !(event.clip || event.thumbnail);
  button.onclick = () => play(event);
  return element("li", `event-${event.event}`, button);
}

async function load() {
  while (!box.today) await sleep(50);
  const mine = ++asked, list = $("#event-list");
  const events = await json("api/events", { limit, camera: $("#event-camera").value, alerts: $("#only-alerts").checked });
  if (mine !== asked) return;
  // Rows that have not changed stay in place, so that neither their pictures nor a finger on them is disturbed.
  const before = items;
  items = new Map(events.map((event) => {
    const key = [event.id, event.clip, event.thumbnail, box.today].join();
    return [key, before.get(key) ?? itemFor(event)];
  }));
  for (const [key, item] of before) if (!items.has(key)) item.remove();
  [...items.values()].forEach((item, place) => list.children[place] === item || list.insertBefore(item, list.children[place] ?? null));
  $("#no-events").hidden = events.length > 0;
  $("#older").hidden = events.length < limit;
}

const reload = () => load().catch(() => {});
$("#older").onclick = () => { limit += 2 * PAGE; reload(); };
$("#event-camera").onchange = $("#only-alerts").onchange = () => { limit = PAGE; reload(); };
player.onclick = (click) => { if (click.target === player) player.close(); };
video.onerror = offerDownload;
video.onloadedmetadata = () => { if (!video.videoWidth) offerDownload(); };
player.onclose = () => { video.removeAttribute("src"); video.load(); };
repeat(load, 2000);
