// The history: its filters, and a page of the runs that have ended. The address holds the choices.

import { h, patch } from "./dom.js";
import { endedRun } from "./runs_view.js";
import { dayOf } from "./words.js";

const OUTCOMES = { succeeded: "succeeded", failed: "failed,timed_out", cancelled: "canceled" };
const filters = document.getElementById("filters");

/** The host's route for the choices in an address. */
export function historyPath(choices) {
  const query = new URLSearchParams();
  const midnight = new Date(`${choices.get("day")}T00:00`);
  if (midnight > 0) {
    query.set("since", midnight / 1000);
    query.set("until", new Date(midnight).setDate(midnight.getDate() + 1) / 1000);
  }
  if (Object.hasOwn(OUTCOMES, choices.get("outcome"))) query.set("state", OUTCOMES[choices.get("outcome")]);
  for (const name of ["workflow", "before"]) if (choices.get(name)) query.set(name, choices.get(name));
  return `/view/history?${query}`;
}

export function drawFilters(choices, library, page) {
  const names = new Map([...(page?.workflows ?? []), choices.get("workflow")].filter(Boolean).map((id) => [id, id]));
  for (const { workflow_id, name } of page?.runs ?? []) names.set(workflow_id, name);
  for (const { id, name } of library ?? []) names.set(id, name);
  const options = [...names].sort((a, b) => a[1].localeCompare(b[1]));
  const option = ([id, name]) => h("option", { value: id, "data-key": id }, name);
  if (page || !filters.workflow.length) patch(filters.workflow, [["", "All missions"], ...options].map(option));
  for (const name of ["day", "workflow", "outcome"]) {
    // A date that is half typed reads as empty.
    if (filters[name].value !== (choices.get(name) ?? "") && !filters[name].validity.badInput) filters[name].value = choices.get(name) ?? "";
  }
  const yesterday = new Date();
  yesterday.setDate(yesterday.getDate() - 1);
  const days = { Today: dayOf(new Date()), Yesterday: dayOf(yesterday), "Any day": "" };
  const shortcut = ([label, day]) =>
    h("a.button", { href: address(choices, { day }), "aria-current": (choices.get("day") ?? "") === day && "true" }, label);
  patch(document.getElementById("days"), Object.entries(days).map(shortcut));
}

export function historyPage(choices, { data: page, problem }) {
  const trouble = problem && h("p.problem", {}, `The history could not be read: ${problem}.`);
  if (!page) return [trouble || h("div.card.empty", {}, "Reading…")];
  const links = [
    choices.get("before") && h("a.button", { href: address(choices, {}) }, "Latest"),
    page.next && h("a.button", { href: address(choices, { before: page.next }) }, "Earlier"),
  ];
  const list = page.runs.length ? h("ul.card.rows", {}, page.runs.map(endedRun)) : h("div.card.empty", {}, "No run fits.");
  return [trouble || null, list, h("div.controls", {}, links.filter(Boolean))];
}

/** The address with these choices changed. It is of the first page, unless they name another. */
function address(choices, changes) {
  const all = Object.entries({ ...Object.fromEntries(choices), before: "", ...changes });
  return `#/history?${new URLSearchParams(all.filter(([, value]) => value))}`;
}

filters.addEventListener("change", () => (location.hash = address(new FormData(filters), {})));
filters.addEventListener("submit", (event) => event.preventDefault());
