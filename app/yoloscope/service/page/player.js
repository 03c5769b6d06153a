// Shows one event's clip or picture over the page.
import { $, address, coverPage, explain, get, uncoverPage } from "./common.js";

const LEAD_SECONDS = 5;
const player = $("#player"), video = $("video", player), picture = $("img", player), problem = $("#player-problem");
let shown = null, asked = 0;

export function openPlayer(event, title, subtitle, wantsClip) {
  shown = event;
  $("h3", player).textContent = title;
  $("#playing").textContent = subtitle;
  $(".switch", player).hidden = !(event.clip && event.thumbnail);
  if (event.clip && (wantsClip || !event.thumbnail)) showClip();
  else showPicture();
  player.showModal();
  coverPage(() => player.close());
}

function stopVideo() {
  asked += 1;
  URL.revokeObjectURL(video.src);
  video.removeAttribute("src");
  video.load();
}

function choose(isClip) {
  stopVideo();
  $("#show-clip").setAttribute("aria-pressed", isClip);
  $("#show-picture").setAttribute("aria-pressed", !isClip);
  for (const link of player.querySelectorAll("a")) link.href = address(isClip ? shown.clip : shown.thumbnail);
  $(".heading a", player).hidden = false;
  problem.hidden = $("#unplayable").hidden = true;
  if (isClip) [video.hidden, picture.hidden] = [false, true];
  else replaceVideo();
}

function replaceVideo() {
  [video.hidden, picture.hidden] = [true, !shown.thumbnail];
  picture.removeAttribute("src");
  if (shown.thumbnail) picture.src = address(shown.thumbnail);
}

function showProblem(text) {
  [problem.textContent, problem.hidden] = [text, false];
  $(".heading a", player).hidden = true;
}

const showPicture = () => choose(false);

// A clip that is still being recorded has no index, and a browser would read through all of it before it starts. For
// such a clip the box sends the seconds round the event. For any other it sends nothing, and the file itself is played.
async function showClip() {
  choose(true);
  const mine = asked, start = Math.max(0, Math.floor(shown.clip_seconds - LEAD_SECONDS));
  try {
    const excerpt = await (await get(shown.clip, { excerpt: start }, 60000)).blob();
    if (mine !== asked) return;
    video.src = excerpt.size ? URL.createObjectURL(excerpt) : `${address(shown.clip)}#t=${start}`;
    video.play().catch(() => {});
  } catch (error) {
    if (mine !== asked) return;
    showProblem(`The clip cannot be played. ${explain(error)}`);
    replaceVideo();
  }
}

function offerDownload() {
  $("#unplayable").hidden = false;
  replaceVideo();
}

video.onerror = () => {
  if (video.error.code !== MediaError.MEDIA_ERR_NETWORK) return offerDownload();
  showProblem("The clip broke off. The box may not answer.");
};
video.onloadedmetadata = () => { if (!video.videoWidth) offerDownload(); };
picture.onerror = () => {
  picture.hidden = true;
  if (problem.hidden) showProblem("The picture cannot be loaded. It may have been deleted, or the box may not answer.");
};
$("#show-clip").onclick = showClip;
$("#show-picture").onclick = showPicture;
player.onclick = (click) => { if (click.target === player) player.close(); };
player.onclose = () => {
  stopVideo();
  uncoverPage();
};
