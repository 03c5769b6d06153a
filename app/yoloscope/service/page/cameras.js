// The cameras' pictures, status and counts, and the box's warnings.
import { $, box, coverPage, element, explain, get, json, repeat, say, sleep, uncoverPage } from "./common.js";

const tiles = [...document.querySelectorAll(".camera")].map((card, place) => (
  { card, place, canvas: $("canvas", card), stamp: 0, inView: true }
));
let enlarged = null;

const watcher = new IntersectionObserver((changes) => {
  for (const change of changes) tiles.find((tile) => tile.card === change.target).inView = change.isIntersecting;
}, { rootMargin: "150px" });

for (const tile of tiles) {
  watcher.observe(tile.card);
  $(".picture", tile.card).onclick = () => {
    if (enlarged) return uncoverPage();
    enlarge(tile);
    coverPage(() => enlarge(null));
  };
}
addEventListener("keydown", (press) => { if (enlarged && press.key === "Escape") uncoverPage(); });

function enlarge(tile) {
  enlarged = tile;
  for (const each of tiles) {
    each.card.classList.toggle("enlarged", each === enlarged);
    $(".picture", each.card).setAttribute("aria-pressed", each === enlarged);
  }
}

// One request brings the pictures of all tiles in view: a stream for each would use up the browser's six connections.
// A canvas costs the browser half of what an img with a new address each time does.
async function showPictures(areLarge) {
  const isLarge = (tile) => tile === enlarged || (tiles.length === 1 && tile.card.clientWidth > 700);
  const wanted = tiles.filter((tile) => (enlarged ? tile === enlarged : tile.inView) && isLarge(tile) === areLarge);
  if (!wanted.length) return sleep(200);
  const size = areLarge ? "full" : wanted[0].card.clientWidth * Math.min(2, devicePixelRatio) > 420 ? "medium" : "small";
  const reply = await get("api/pictures", { size, seen: wanted.map((tile) => `${tile.place}:${tile.stamp}`).join() });
  if (reply.status === 204) return;
  const files = [...await reply.formData()];
  const bitmaps = await Promise.all(files.map(([, file]) => createImageBitmap(file)));
  files.forEach(([place, file], n) => {
    const tile = tiles[place], { width, height } = bitmaps[n];
    if (tile.canvas.width !== width || tile.canvas.height !== height) Object.assign(tile.canvas, { width, height });
    tile.canvas.getContext("2d", { alpha: false }).drawImage(bitmaps[n], 0, 0);
    tile.canvas.hidden = false;
    tile.card.classList.toggle("wide", width > height);
    tile.stamp = file.name;
    bitmaps[n].close();
  });
}

function showStatus({ card }, state, status, why = "") {
  for (const each of ["lost", "starting"]) card.classList.toggle(each, state === each);
  say($(".status", card), status);
  say($(".veil", card), why);
  $(".veil", card).hidden = state === "ok";
}

function showCamera(tile, camera) {
  const isOk = camera.status === "ok";
  if (isOk) showStatus(tile, "ok", `Live · ${camera.fps < 2 ? camera.fps : Math.round(camera.fps)} FPS`);
  else if (camera.starting) showStatus(tile, "starting", "Starting", "Loading the model and connecting…");
  else showStatus(tile, "lost", "Lost", camera.problem ?? "Waiting for a picture…");
  showProblems($(".problems", tile.card), camera.problems.slice(isOk ? 0 : 1));  // The veil has a lost camera's first.
  const counts = JSON.stringify([camera.counts, camera.watched_today, isOk]);
  if (counts === tile.counts) return;
  tile.counts = counts;
  $(".tallies", tile.card).replaceChildren(...Object.entries(camera.counts).map(([region, totals]) => {
    const isByClass = ([name]) => name.startsWith("inside:");
    const classes = Object.entries(totals).filter(isByClass).map(([name, count]) => `${count} ${name.slice("inside:".length)}`);
    const insideNow = classes.length > 1 ? `inside now (${classes.join(", ")})` : "inside now";
    const figures = Object.entries(totals).filter((entry) => !isByClass(entry)).map(([name, count]) => {
      const isNow = name === "inside" && camera.zones.includes(region);
      const isKnown = isNow ? isOk : camera.watched_today;
      const figure = element("b", "", isKnown ? count.toLocaleString() : "?");
      return element("span", "", figure, " ", isNow ? insideNow : name);
    });
    return element("div", "", element("dt", "", region), element("dd", "", ...figures));
  }));
}

function showProblems(list, problems) {
  if (list.textContent !== problems.join("")) list.replaceChildren(...problems.map((text) => element("p", "problem", text)));
}

async function refresh() {
  const status = await json("api/status", {}, 8000), cameras = await json("api/cameras");
  const isSame = cameras.length === tiles.length && tiles.every((tile) => tile.card.dataset.name === cameras[tile.place].name);
  if (!isSame) return location.reload();
  [box.now, box.today] = [status.time.slice(0, 16), status.time.slice(0, 10)];
  $("#connection").hidden = true;
  for (const tile of tiles) showCamera(tile, cameras[tile.place]);
  const lost = cameras.filter((camera) => camera.status !== "ok" && !camera.starting).length;
  const troubled = cameras.filter((camera) => camera.status === "ok" && camera.problems.length).length;
  const summary = [lost && `${lost} of ${cameras.length} lost`, troubled && `${troubled} with a problem`].filter(Boolean);
  say($("#summary"), summary.join(" · ") || status.time.slice(11, 16));
  showProblems($("#problems"), status.problems);
}

function showNoAnswer(error) {
  say($("#connection span"), `${explain(error)} What is shown is not current.${box.wantsPassword ? "" : " Trying again…"}`);
  $("#connection").hidden = false;
  $("#log-in").hidden = !box.wantsPassword;
  for (const tile of tiles) showStatus(tile, "lost", "Unknown", explain(error));
}

$("#log-in").onclick = () => location.reload();
repeat(refresh, 1000, showNoAnswer);
repeat(() => showPictures(false), 0);
repeat(() => showPictures(true), 0);
