// How the robot is: its interlocks and senses, and its recent runs.

import { h } from "./dom.js";
import { endedRun } from "./runs_view.js";
import { capital, reading, spaced } from "./words.js";

export function status(model, link) {
  const { senses, interlocks } = model.senses;
  const signOut = h("button.plain", { "data-action": "signOut" }, "Sign out");
  return [
    section("Interlocks", interlocks.map(interlock)),
    section("Senses", Object.entries(senses).filter(([, it]) => !it.unused).map(sense)),
    link.token !== "" && h("p.muted.who", {}, `Signed in: ${link.caller.who}`, signOut),
  ];
}

export function recentRuns(model) {
  return section("Recent runs", (model.view?.recent ?? []).map(endedRun));
}

function section(title, rows) {
  const list = h("ul.card.rows", {}, rows);
  return rows.length > 0 && h("section", { "data-key": title }, h("h2", {}, title), list);
}

function row(key, name, value, ...below) {
  return h("li", { "data-key": key }, h("div.title", {}, h("h3", {}, name), value), below);
}

function interlock({ id, holds, breach }) {
  const state = holds ? h("span.badge.good", {}, "✓ Holds") : h("span.badge.bad", {}, "✗ Does not hold");
  return row(id, id, state, breach && h("p.muted", {}, breach.message));
}

function sense([name, { value, age_ms, max_age_ms, absent }]) {
  const isOld = age_ms !== null && max_age_ms !== null && age_ms > max_age_ms;
  const unknown = h("span.badge.warning", {}, isOld ? "? Unknown: STALE" : "? Unknown");
  const shown = value === null && !absent ? unknown : h("span.reading", {}, absent ? "None" : reading(value));
  return row(name, capital(spaced(name)), shown);
}
