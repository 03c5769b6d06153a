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

export async function get(path, query) {
  const reply = await fetch(address(path, query), { signal: AbortSignal.timeout(15000) });
  if (!reply.ok) throw new Error(`${path}: ${reply.status}`);
  return reply;
}

export const json = async (path, query) => (await get(path, query)).json();

// Each round waits for the one before, and a hidden tab asks for nothing.
export async function repeat(work, pauseMs, failed = () => {}) {
  for (;;) {
    while (document.hidden) await sleep(250);
    try {
      await work();
      await sleep(pauseMs);
    } catch (error) {
      failed(error);
      await sleep(2000);
    }
  }
}

// Dates and times are the box's, wherever the phone is. They are kept as text, and reckoned with as if in UTC.
export const box = { today: null };
export const addDays = (day, days) => new Date(Date.parse(day) + days * 864e5).toISOString().slice(0, 10);

export function dayName(day, parts = { weekday: "short", day: "numeric", month: "short" }) {
  return new Date(day).toLocaleDateString(undefined, { ...parts, timeZone: "UTC" });
}
