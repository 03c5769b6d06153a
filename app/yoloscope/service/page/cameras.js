// The cameras' pictures, status and counts, and the box's warnings.
import { $, box, element, get, json, repeat, sleep } from "./common.js";

const tiles = [...document.querySelectorAll(".camera")].map((card, place) => (
  { card, place, image: $("img", card), stamp: 0, inView: true }
));
let enlarged = null;

const watcher = new IntersectionObserver((changes) => {
  for (const change of changes) tiles.find((tile) => tile.card === change.target).inView = change.isIntersecting;
}, { rootMargin: "150px" });

for (const tile of tiles) {
  watcher.observe(tile.card);
  $(".picture", tile.card).onclick = () => {
    enlarged = enlarged === tile ? null : tile;
    for (const each of tiles) {
      each.card.classList.toggle("enlarged", each === enlarged);
      $(".picture", each.card).setAttribute("aria-pressed", each === enlarged);
    }
    tile.card.scrollIntoView({ block: "nearest" });
  };
}

// One request brings the pictures of all tiles in view: a stream for each would use up the browser's six connections.
async function showPictures(size) {
  const isLarge = (tile) => tile === enlarged || (tiles.length === 1 && tile.card.clientWidth > 700);
  const wanted = tiles.filter((tile) => tile.inView && isLarge(tile) === (size === "full"));
  if (!wanted.length) return sleep(200);
  const reply = await get("api/pictures", { size, seen: wanted.map((tile) => `${tile.place}:${tile.stamp}`).join() });
  if (reply.status === 204) return;
  await Promise.all([...await reply.formData()].map(async ([place, file]) => {
    const tile = tiles[place], old = tile.image.src;
    tile.stamp = file.name;
    tile.image.src = URL.createObjectURL(file);
    await tile.image.decode().catch(() => {});
    tile.image.hidden = false;
    URL.revokeObjectURL(old);
  }));
}

function showStatus({ card }, isOk, status, why) {
  card.classList.toggle("lost", !isOk);
  $(".status", card).textContent = status;
  $(".veil", card).textContent = why;
  $(".veil", card).hidden = isOk;
}

function showCamera(tile, camera) {
  const isOk = camera.status === "ok";
  const status = isOk ? `Live · ${camera.fps} FPS` : camera.problem ? "Lost" : "No picture";
  showStatus(tile, isOk, status, camera.problem ?? "Waiting for a picture…");
  $(".tallies", tile.card).replaceChildren(...Object.entries(camera.counts).map(([region, counts]) => {
    const figures = Object.entries(counts).map(([name, count]) => {
      const isNow = name === "inside" && camera.zones.includes(region);
      const figure = element("b", "", isNow && !isOk ? "?" : count.toLocaleString());
      return element("span", "", figure, " ", isNow ? "inside now" : name);
    });
    return element("div", "", element("dt", "", region), element("dd", "", ...figures));
  }));
}

function showProblems(problems) {
  const list = $("#problems");
  if (list.textContent !== problems.join("")) list.replaceChildren(...problems.map((text) => element("p", "problem", text)));
}

async function refresh() {
  const status = await json("api/status"), cameras = await json("api/cameras");
  const isSame = cameras.length === tiles.length && tiles.every((tile) => tile.card.dataset.name === cameras[tile.place].name);
  if (!isSame) return location.reload();
  box.today = status.time.slice(0, 10);
  for (const tile of tiles) showCamera(tile, cameras[tile.place]);
  const lost = cameras.filter((camera) => camera.status !== "ok").length;
  $("#summary").textContent = lost ? `${lost} of ${cameras.length} lost` : status.time.slice(11, 16);
  showProblems(status.problems);
}

repeat(refresh, 1000, () => {
  showProblems(["The box does not answer, so what is shown is not current. Trying again…"]);
  for (const tile of tiles) showStatus(tile, false, "Unknown", "No answer from the box");
});
repeat(() => showPictures("small"), 0);
repeat(() => showPictures("full"), 0);
