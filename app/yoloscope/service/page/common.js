// Names reach the page only as text nodes and attributes, never as markup.

export const $ = (selector, within = document) => within.querySelector(selector);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// From the page's own folder, so that a proxy may put it anywhere. A login in the address would make fetch refuse.
export function address(path, query = {}) {
  const url = new URL(path.replace(/^\//, ""), location.origin + location.pathname);
  url.search = new URLSearchParams(query);
  return url.href;
}

// The box has answered, but not with what was asked for.
export class Refusal extends Error {
  constructor(status, text) {
    super(text);
    this.status = status;
  }
}

export async function get(path, query, timeoutMs = 15000) {
  const reply = await fetch(address(path, query), { signal: AbortSignal.timeout(timeoutMs) });
  if (reply.status === 401) box.wantsPassword = true;
  if (!reply.ok) throw new Refusal(reply.status, reply.headers.get("content-type")?.startsWith("text/plain") ? await reply.text() : "");
  return reply;
}

export function explain(error) {
  if (!(error instanceof Refusal) || [502, 504].includes(error.status)) return "The box does not answer.";
  if (error.status === 401) return "The box does not accept this password.";
  return error.message || `The box answers with error ${error.status}.`;
}

export const json = async (...request) => (await get(...request)).json();

// Each round waits for the one before, and a hidden tab asks for nothing. Nor does one whose password was refused, or
// the browser would ask for it again and again.
export async function repeat(work, pauseMs, failed = () => {}) {
  for (;;) {
    while (document.hidden) await sleep(250);
    try {
      if (box.wantsPassword) throw new Refusal(401);
      await work();
      await sleep(pauseMs);
    } catch (error) {
      failed(error);
      await sleep(2000);
    }
  }
}

// What has not changed is left alone, which spares a phone the repainting.
export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Something that covers the page gets an entry in the history, so that Back closes it and stays on the page.
let closeCover = null;

export function coverPage(close) {
  closeCover = close;
  history.pushState(null, "");
}

export function uncoverPage() {
  if (!closeCover) return;
  finishCover();
  history.back();
}

function finishCover() {
  const close = closeCover;
  closeCover = null;
  close?.();
}

addEventListener("popstate", finishCover);

export function duration(seconds) {
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 600 && whole % 60) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${(seconds / 3600).toFixed(1)} h` : `${Math.round(seconds / 86400)} days`;
}

// Dates and times are the box's, wherever the phone is. They are kept as text, and reckoned with as if in UTC.
export const box = { now: null, today: null, wantsPassword: false };
export const addMinutes = (time, minutes) => new Date(Date.parse(`${time}Z`) + minutes * 6e4).toISOString().slice(0, 16);
export const addDays = (day, days) => addMinutes(`${day}T00:00`, days * 1440).slice(0, 10);

export function dayName(day, parts) {
  const year = day.slice(0, 4) === box.today.slice(0, 4) ? undefined : "numeric";
  parts ??= { weekday: "short", day: "numeric", month: "short", year };
  return new Date(day).toLocaleDateString(undefined, { ...parts, timeZone: "UTC" });
}
