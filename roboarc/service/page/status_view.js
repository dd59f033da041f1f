// How the robot is: its interlocks and senses, and its recent runs.

import { h } from "./dom.js";
import { seconds } from "./run.js";
import { badge } from "./runs_view.js";
import { clock, pairs, shown, verdict } from "./words.js";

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
  return section("Recent runs", model.recent.map((run) => recent(run, model)));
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
    return row(name, name, sense.value === null ? unknown : h("span.reading", {}, shown(sense.value)));
  });
  const rest = h("li.muted", {}, `Unknown, with no reading yet: ${unread.join(", ")}`);
  return unread.length ? [...rows, rest] : rows;
}

function recent(summary, model) {
  const seen = model.runs.get(summary.run_id);
  const offered = model.library?.find((workflow) => workflow.id === summary.workflow_id);
  const status = seen?.status.state === summary.state ? seen.status : summary;
  const details = [clock(seconds(summary.finished_at)), verdict(status), pairs(status.output ?? {})];
  const name = (seen?.root && seen.name) || offered?.name || summary.workflow_id;
  return row(summary.run_id, name, badge(status), h("p.muted", {}, details.filter(Boolean).join(" · ")));
}
