// How the robot is: its interlocks and senses, and its recent runs.

import { h } from "./dom.js";
import { badge, remarks } from "./runs_view.js";
import { clock, reading } from "./words.js";

export function status(model, link) {
  const { senses, interlocks } = model.senses;
  const signOut = h("button.plain", { "data-action": "signOut" }, "Sign out");
  return [
    section("Interlocks", interlocks.map(interlock)),
    section("Senses", readings(Object.entries(senses))),
    link.token !== "" && h("p.muted.who", {}, `Signed in: ${link.caller.who}`, signOut),
  ];
}

export function recentRuns(model) {
  return section("Recent runs", (model.view?.recent ?? []).map((card) => recent(card, model)));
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

/** Those that have never been reported share a line, since a body has ten that it may not use. */
function readings(senses) {
  const unread = senses.filter(([, sense]) => sense.age_ms === null).map(([name]) => name);
  const rows = senses.filter(([name]) => !unread.includes(name)).map(([name, sense]) => {
    const isOld = sense.max_age_ms !== null && sense.age_ms > sense.max_age_ms;
    const unknown = h("span.badge.warning", {}, isOld ? "? Unknown: STALE" : "? Unknown");
    return row(name, name, sense.value === null ? unknown : h("span.reading", {}, reading(sense.value)));
  });
  const rest = h("li.muted", {}, `Unknown, with no reading yet: ${unread.join(", ")}`);
  return unread.length ? [...rows, rest] : rows;
}

function recent(card, model) {
  const offered = !card.started_by && model.library?.find((workflow) => workflow.id === card.name);
  const details = [clock(card.finished_at), card.sentence, ...remarks(card), card.output].filter(Boolean);
  return row(card.run_id, offered?.name ?? card.name, badge(card.look), h("p.muted", {}, details.join(" · ")));
}
