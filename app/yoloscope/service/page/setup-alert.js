// The form for an alert, and an alert in words.
import { $, Refusal, duration } from "./common.js";
import { chip, fromTemplate, showClasses, showFor, submit } from "./setup-parts.js";

const SERVICES = { ntfy: "ntfy", ntfys: "ntfy", tgram: "Telegram", discord: "Discord", pover: "Pushover", mailto: "Mail", mailtos: "Mail" };
const serviceName = (scheme) => SERVICES[scheme] ?? scheme;
const NEW_ALERT = { name: "", camera: null, classes: null, webhook: false, notify: [] };

const classList = (classes) => (typeof classes === "string" ? classes.split(",").map((name) => name.trim()) : classes ?? []);

export function describeAlert(alert) {
  const who = classList(alert.classes).join(" or ") || "anything";
  let what = `${who} at ${alert.region}${alert.side ? `, towards ${alert.side}` : ""}`;
  if (alert.more_than !== null) what = `more than ${alert.more_than} in ${alert.region}`;
  if (alert.when) what = "the camera is down";
  const services = [...alert.notify.map(serviceName), ...alert.webhook ? ["webhook"] : []];
  const parts = [alert.camera, alert.seconds ? `${what} for ${duration(alert.seconds)}` : what, alert.between];
  return [...parts, `to ${services.join(", ") || "this page only"}`].filter(Boolean).join(" · ");
}

// What an alert can wait for at these cameras, by the values of the form's list.
function triggersAt(cameras) {
  const triggers = new Map();
  for (const { name, sides } of cameras.flatMap((camera) => camera.regions)) {
    if (sides) {
      triggers.set(`line:${name}`, { kind: "line", region: name, sides, text: `Something crosses ${name}` });
    } else {
      triggers.set(`zone:${name}`, { kind: "zone", region: name, text: `Something is in ${name}` });
      triggers.set(`crowd:${name}`, { kind: "crowd", region: name, text: `Too many are in ${name}` });
    }
  }
  return triggers.set("lost", { kind: "lost", region: null, text: "The camera is down" });
}

// Fill a list, and keep its choice where that is still on offer.
function offer(select, options, wanted = select.value) {
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value, false, value === wanted)));
}

// With no `place`, it adds an alert.
export function alertScreen(session, place) {
  const form = fromTemplate("alert-screen"), fields = form.elements, { cameras } = session.setup;
  const alert = place === null ? NEW_ALERT : session.setup.alerts[place];
  const kept = { webhook: alert.webhook, notify: new Set(alert.notify.keys()) };
  const chosenCameras = () => cameras.filter((camera) => ["", camera.name].includes(fields.camera.value));
  const trigger = () => triggersAt(chosenCameras()).get(fields.trigger.value);
  const [from, until] = (alert.between ?? "").split(/[-–]/).map(asTime);
  let classes = classList(alert.classes);

  function showChoices(wantedTrigger, wantedSide) {
    offer(fields.trigger, [...triggersAt(chosenCameras())].map(([value, { text }]) => [value, text]), wantedTrigger);
    offer(fields.side, [["", "Either side"], ...(trigger().sides ?? []).map((side) => [side, side])], wantedSide);
    const counted = chosenCameras().flatMap((camera) => (camera.classes.length ? camera.classes : camera.all_classes));
    showClasses($(".classes", form), [...new Set(counted)], classes, (chosen) => {
      classes = chosen;
      showChoices();
    });
    showFor(form, trigger().kind);
  }

  function showDestinations() {
    const takeOut = (forget) => () => {
      forget();
      showDestinations();
    };
    const chips = [...kept.notify].map((each) => chip(serviceName(alert.notify[each]), takeOut(() => kept.notify.delete(each))));
    if (kept.webhook) chips.push(chip("Webhook", takeOut(() => (kept.webhook = false))));
    $(".destinations", form).replaceChildren(...chips);
    const { example, hint } = fields.service.selectedOptions[0].dataset;
    fields.address.placeholder = example;
    $(".hint", form).textContent = `Write it as ${example}. ${hint}`;
  }

  function hours() {
    if (fields.from.value === (from ?? "") && fields.until.value === (until ?? "")) return alert.between ?? null;
    if (!fields.from.value !== !fields.until.value) throw new Refusal(400, "Give both times of day, or neither.");
    return fields.from.value ? `${fields.from.value}-${fields.until.value}` : null;
  }

  function edit() {
    const { kind, region } = trigger(), typed = fields.address.value.trim(), isWebhook = fields.service.value === "webhook";
    const rule = {
      name: fields.name.value.trim(),
      camera: fields.camera.value || null,
      region,
      when: kind === "lost" ? "lost" : null,
      classes: kind !== "lost" && classes.length ? classes : null,
      more_than: kind === "crowd" ? Number(fields.more_than.value) : null,
      seconds: kind === "line" ? 0 : Number(fields.seconds.value),
      cooldown: Number(fields.cooldown.value),
      side: (kind === "line" && fields.side.value) || null,
      between: hours(),
      webhook: (isWebhook && typed) || null,
      notify: typed && !isWebhook ? [typed] : [],
    };
    return { type: "SaveAlert", place, rule, keeps_webhook: kept.webhook, kept_notify: [...kept.notify] };
  }

  async function changeAndLeave(change) {
    await session.change(change);
    session.go("#");
  }

  if (place !== null) $("h2", form).textContent = "Change the alert";
  const firstCamera = cameras.find((camera) => camera.regions.length) ?? cameras[0];
  const cameraOptions = [...cameras.map(({ name }) => [name, name]), ["", "Every camera"]];
  offer(fields.camera, cameraOptions, place === null ? firstCamera.name : alert.camera ?? "");
  const [saved, { sides }] = savedTrigger(alert, triggersAt(chosenCameras()));
  showChoices(saved, sides?.includes(alert.side) ? alert.side : sides?.[["left", "right"].indexOf(alert.side)]);
  showDestinations();
  const values = { name: alert.name, more_than: alert.more_than ?? 4, seconds: alert.seconds || "", cooldown: alert.cooldown || "", from, until };
  for (const [name, value] of Object.entries(values)) fields[name].value = value ?? "";

  fields.camera.onchange = fields.trigger.onchange = () => showChoices();
  fields.service.onchange = showDestinations;
  $(".test", form).onclick = () => form.reportValidity() && submit(form, "Sending…", () => session.test(edit()));
  $(".remove", form).hidden = place === null;
  $(".remove", form).onclick = () => (
    confirm(`Remove ${alert.name}?`) && submit(form, "Removing…", () => changeAndLeave({ type: "RemoveAlert", place }))
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    submit(form, "Saving…", () => changeAndLeave(edit()));
  };
  return { node: form, isBusy: () => true, onlyAdds: place === null };
}

// A new alert gets the first.
function savedTrigger(alert, triggers) {
  const isCrowd = typeof alert.more_than === "number";
  const isSaved = ([, { kind, region }]) => region === alert.region && (kind === "crowd") === isCrowd;
  return [...triggers].find(isSaved) ?? [...triggers][0];
}

// As a field for a time of day takes it.
function asTime(text) {
  const time = text.trim().replace(".", ":");
  return time && time.padStart(5, "0").replace("24:", "00:");
}
