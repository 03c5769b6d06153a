// Chooses the set-up's screen by the address, and keeps it in step with the box.
import { $, element, explain, json, repeat, say } from "./common.js";
import { alertScreen, describeAlert } from "./setup-alert.js";
import { addressScreen, cameraScreen } from "./setup-camera.js";
import { fromTemplate, link, post, row, toast } from "./setup-parts.js";

const SCREENS = {
  "new-camera": (session) => addressScreen(session, null),
  "new-alert": (session) => session.setup.cameras.length && alertScreen(session, null),
  camera: (session, name) => session.camera(name) && cameraScreen(session, name),
  address: (session, name) => session.camera(name) && addressScreen(session, name),
  alert: (session, place) => session.setup.alerts[place] && alertScreen(session, Number(place)),
};

let latest = null, screen = null, changes = 0;

// A screen has a `node`. It may have `update()` for news that is no edit, `isBusy()` while the user would lose work
// if it were made anew, and `onlyAdds` where that work cannot clash with anybody else's.
const session = {
  // What the screen shows. An edit names its revision, so the box refuses one that was made on an older set-up.
  setup: null,
  isSaving: false,
  camera: (name) => session.setup.cameras.find((camera) => camera.name === name),

  async change(edit) {
    session.isSaving = true;
    try {
      latest = session.setup = await send("api/setup/edit", edit);
      toast("Saved");
    } finally {
      session.isSaving = false;
      changes += 1;
    }
  },

  test: async (edit) => (await send("api/setup/test", edit)).text,

  // Back does not return to a form that is done with.
  go(hash) {
    history.replaceState(null, "", hash);
    show();
  },
};

async function send(path, edit) {
  try {
    return await post(path, { revision: session.setup.revision, edit });
  } catch (error) {
    if (error.status !== 409) throw error;
    latest = await json("api/setup");
    if (screen.onlyAdds) {
      session.setup = latest;
    } else {
      session.go(location.hash.startsWith("#alert") ? "#" : location.hash);  // The alerts may have new places.
      toast(explain(error), true);
    }
    throw error;
  }
}

function show() {
  if (!latest) return;
  const [kind, argument = ""] = location.hash.slice(1).split("/");
  session.setup = latest;
  screen = (Object.hasOwn(SCREENS, kind) && SCREENS[kind](session, decodeURIComponent(argument))) || overviewScreen();
  $("#screen").replaceChildren(screen.node);
  screen.update?.();
}

function overviewScreen() {
  const node = fromTemplate("overview-screen"), { cameras, alerts } = session.setup;
  const cameraRows = cameras.map((camera) => {
    const shapes = camera.regions.map((region) => region.name).join(", ") || "No line or zone";
    return Object.assign(row("a", camera.name, shapes, element("span", "status")), { href: link("camera", camera.name) });
  });
  const alertRows = alerts.map((alert, place) => (
    Object.assign(row("a", alert.name, describeAlert(alert)), { href: link("alert", place) })
  ));
  $(".camera-rows", node).append(...cameras.length ? cameraRows : [element("p", "quiet", "None yet.")]);
  $(".alert-rows", node).append(...alerts.length ? alertRows : [element("p", "quiet", "None yet.")]);
  $(".add-alert", node).hidden = !cameras.length;
  const step = nextStep(cameras, alerts);
  Object.assign($(".next-step", node), { textContent: step, hidden: !step });

  function update() {
    session.setup.cameras.forEach((camera, place) => {
      const state = camera.status === "ok" ? "Live" : camera.problems.length ? "Lost" : "Starting";
      cameraRows[place].className = state.toLowerCase();
      say($(".status", cameraRows[place]), state);
    });
  }
  return { node, update };
}

function nextStep(cameras, alerts) {
  if (!cameras.length) return "Step 1 of 3: add a camera.";
  if (alerts.length) return "";
  if (cameras.every((camera) => !camera.regions.length)) return "Step 2 of 3: open a camera, and draw a line or a zone on it.";
  return "Step 3 of 3: add an alert, and send a test to your phone.";
}

function showProblems(problems) {
  if ($("#problems").textContent === problems.join("")) return;
  $("#problems").replaceChildren(...problems.map((text) => element("p", "problem", text)));
}

async function refresh() {
  if (session.isSaving) return;
  const changesBefore = changes, news = await json("api/setup");
  if (session.isSaving || changes !== changesBefore) return;  // It may be from before our own edit.
  latest = news;
  showProblems(news.problems);
  if (news.revision === session.setup?.revision) {
    session.setup = news;
    screen.update?.();
  } else if (!screen?.isBusy?.()) {
    if (screen) toast("The set-up was changed elsewhere.");
    show();
  }
}

addEventListener("hashchange", () => {
  show();
  scrollTo(0, 0);
});
repeat(refresh, 1000, (error) => showProblems([explain(error)]));
