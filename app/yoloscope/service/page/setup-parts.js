// What the set-up's screens share: their requests, and the ways in which they show an outcome.
import { $, Refusal, address, element, explain } from "./common.js";

// It has no time limit, since the first camera may have to download the model.
export async function post(path, body, headers = {}) {
  const reply = await fetch(address(path), {
    method: "POST",
    headers: { "Content-Type": "application/json", ...headers },
    referrerPolicy: "same-origin",  // Or some browsers hide which page is asking.
    body: JSON.stringify(body),
  });
  if (!reply.ok) throw new Refusal(reply.status, await reply.text());
  return reply.json();
}

export const fromTemplate = (id) => $(`#${id}`).content.firstElementChild.cloneNode(true);

export function link(...parts) {
  return `#${parts.map(encodeURIComponent).join("/")}`;
}

export function row(tag, title, detail, ...more) {
  return element(tag, "", element("span", "words", element("b", "", title), element("span", "quiet", detail)), ...more);
}

// Show the parts whose `data-for` has this word. The others are disabled, so that their fields are not required.
export function showFor(within, word) {
  for (const part of within.querySelectorAll("[data-for]")) {
    part.hidden = !part.dataset.for.split(" ").includes(word);
    for (const field of part.querySelectorAll("input")) field.disabled = part.hidden;
  }
}

function tell(node, text, hasFailed) {
  node.textContent = text;
  node.classList.toggle("failed", hasFailed);
  node.hidden = !text;
}

let toastTimer;

export function toast(text, hasFailed = false) {
  tell($("#toast"), text, hasFailed);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => tell($("#toast"), ""), hasFailed ? 10000 : 2000);
}

// Do a form's work with its buttons disabled, and show in it the text that the work gives, or why that failed.
export async function submit(form, waitingText, work) {
  const outcome = $(".outcome", form), buttons = form.querySelectorAll("button");
  for (const button of buttons) button.disabled = true;
  tell(outcome, waitingText, false);
  try {
    tell(outcome, await work() ?? "", false);
  } catch (error) {
    tell(outcome, explain(error), true);
  }
  for (const button of buttons) button.disabled = false;
  $(".buttons", form).scrollIntoView({ block: "nearest" });
}

export function chip(text, remove) {
  const button = element("button", "", `${text} ✕`);
  return Object.assign(button, { type: "button", ariaLabel: `Take out ${text}`, onclick: remove });
}

// The chosen classes as chips, and a list from which to add one. With none chosen, all count.
export function showClasses(within, all, chosen, onChange) {
  const select = element("select", "", new Option(chosen.length ? "Add a class…" : "All classes", ""));
  select.append(...all.filter((name) => !chosen.includes(name)).sort(peopleFirst).map((name) => new Option(name, name)));
  select.onchange = () => onChange([...chosen, select.value]);
  const chips = chosen.map((name) => chip(name, () => onChange(chosen.filter((each) => each !== name))));
  within.replaceChildren(element("label", "", "Classes", select), element("div", "chips", ...chips));
}

const peopleFirst = (a, b) => (b === "person") - (a === "person") || a.localeCompare(b);
