// Draws the host's view of the prompts, the runs and the queue.

import { h, more } from "./dom.js";
import { capital, clock, counted, duration, exactDuration } from "./words.js";

const SHOWN_PROMPTS = 10;
export const MAX_INDENT = 8; // The deepest that page.css draws.

export const isPaused = (card) => ["pausing", "paused"].includes(card.state);

export const runLink = (runId, text) => h("a.link", { href: `#/runs/${runId}` }, text);

export function prompts(model, now, isLive) {
  return model.prompts.slice(0, SHOWN_PROMPTS).map(({ id, asker, text, choices, time_left }) => {
    const button = (choice) =>
      h("button", { "data-action": "answer", "data-prompt": id, "data-choice": choice, disabled: !isLive }, choice);
    return h(
      "section.card.prompt",
      { "data-key": id },
      h("p.muted", {}, `${asker} asks`),
      h("h2", {}, text),
      h("div.choices", {}, choices.map(button)),
      timeLeft(time_left, now),
    );
  });
}

/** Stands in for a prompt that has been scrolled away from, or that has opened while someone types. */
export function promptCall({ text, time_left }, now) {
  const show = h("button", { "data-action": "showPrompt" }, "Show");
  return h("div.banner.active", {}, h("div", {}, h("strong", {}, text), timeLeft(time_left, now)), show);
}

function timeLeft(timer, now) {
  if (!timer) return null;
  const left = exactDuration(1000 * Math.max(Math.ceil(timer.seconds - counted(timer, now)), 0));
  return h("p.time-left", { role: "timer", "aria-live": "off" }, `${left} left${timer.since === null ? ", once it goes on" : ""}`);
}

/** The runs that are under way, or else the card of the `last` one. */
export function runs(model, now, isLive, last) {
  const { under_way = [], more_under_way = [] } = model.view ?? {};
  const nothing = h("div.card.empty", {}, isLive && model.view ? "Nothing is running." : "Not known yet.");
  return h(
    "section",
    {},
    h("h2", {}, last ? "Last run" : "Now"),
    under_way.length ? under_way.map((card) => run(card, model, now, isLive)) : (last ?? nothing),
    more(more_under_way.length),
  );
}

export function queue(model, isLive, offersAll) {
  const { queue: cards = [], more_queued = [] } = model.view ?? {};
  const row = (card, at) =>
    h(
      "li.queued",
      { "data-key": card.run_id },
      h("div.title", {}, h("h3", {}, runLink(card.run_id, `${at + 1}. ${card.name}`)), badge(card.look)),
      card.inputs !== "" && h("p", {}, card.inputs),
      h("p.muted", {}, [`Priority ${card.priority}.`, card.sentence, ...remarks(card)].join(" ")),
      controls(card, model, isLive),
    );
  if (!cards.length) return null;
  const all = offersAll && continueQueue(model, isLive);
  return h("section", {}, h("h2", {}, "Queue"), all, h("ol.card.rows", {}, cards.map(row)), more(more_queued.length));
}

/** A button for the queued runs that the host has paused, if any. One that a person has paused stays so. */
export function continueQueue({ view, status }, isLive) {
  const runs = (view?.queue ?? []).filter((card) => isPaused(card) && !card.is_held_by_a_person).map((card) => card.run_id);
  const data = { "data-action": "continueQueue", "data-runs": runs.join(" "), "data-seen": status.ts };
  return runs.length > 0 && h("button.primary", { ...data, disabled: !isLive || status.stopped }, "Continue the queue");
}

/** A line of a list, which opens the run. */
export function endedRun(card) {
  const details = [clock(card.finished_at), card.inputs, card.sentence, ...remarks(card), card.output];
  return h(
    "li.ended",
    { "data-key": card.run_id },
    h("div.title", {}, h("h3", {}, runLink(card.run_id, card.name)), badge(card.look)),
    h("p.muted", {}, details.filter(Boolean).join(" · ")),
  );
}

/** A run's card, with the `rest` in it before its steps. */
export function run(card, model, now, isLive, rest = []) {
  const tree = h("div", {}, h("ol.tree", {}, card.rows.map((row) => line(row, now))), more(card.more_rows));
  const ended = card.finished_at !== null && `Ended ${clock(card.finished_at)}`;
  const about = [ended, card.time && `${ended ? "ran" : "Has run"} for ${elapsed(card.time, now)}`, card.started_by && `by ${card.started_by}`];
  return h(
    "article.card.run",
    { "data-key": card.run_id },
    h("div.title", {}, h("h3", {}, card.name), badge(card.look)),
    card.inputs !== "" && h("p", { "data-key": "inputs" }, card.inputs),
    h("p.muted", {}, about.filter(Boolean).join(" · ")),
    controls(card, model, isLive),
    card.sentence !== "" && h("p.sentence", { "data-key": "sentence" }, card.sentence),
    remarks(card).map((text) => h("p.remark.muted", { "data-key": text }, text)),
    card.state === "running" && h("p.doing", { "data-key": "doing" }, card.doing.join(" · ") || "…"),
    rest,
    card.rows.length > 0 && h("details", { open: true }, h("summary", {}, "Steps"), tree),
  );
}

export function glyph({ glyph: sign, word, tone }) {
  return h(`span.glyph.${tone}`, { role: "img", "aria-label": capital(word) || "Not started" }, sign);
}

function badge({ glyph: sign, word, tone }) {
  return h(`span.badge.${tone}`, {}, h("span", { "aria-hidden": "true" }, `${sign} `), capital(word));
}

/** What a run takes up, and who or what asked it to stop. */
const remarks = (card) => [...card.remarks, capital(card.cause)].filter(Boolean);

const elapsed = (timer, now) => duration(timer.seconds + counted(timer, now));

function controls(card, model, isLive) {
  const button = (action, label, attributes) => {
    const data = { "data-action": action, "data-run": card.run_id, "data-name": card.name };
    return h("button", { ...data, ...attributes, "aria-label": `${label} ${card.name}` }, label);
  };
  if (card.finished_at !== null) return null;
  const isEnding = card.state === "canceling";
  const toggle = isPaused(card)
    ? button("continue", "Continue", { disabled: !isLive || model.status?.stopped, "data-seen": model.status?.ts })
    : button("pause", "Pause", { disabled: isEnding });
  const cancel = button("cancel", "Cancel", { disabled: isEnding });
  return h("div.controls", { "data-key": "controls" }, toggle, cancel);
}

function line({ id, depth, look, what, detail, remark, percent, at_work, time }, now) {
  const words = [
    h("span.what", {}, what),
    h("span.muted", {}, ` ${detail}`),
    remark ? h("p.muted", {}, remark) : null,
    percent !== null && h("progress", { max: 100, value: percent, "aria-label": what }),
  ];
  const word = capital(look.word);
  return h(
    `li${word ? "" : ".pending"}${at_work ? ".at-work" : ""}`,
    { "data-key": id, "data-depth": Math.min(depth, MAX_INDENT) },
    glyph(look),
    h("div", {}, words),
    h("span.time", {}, time ? elapsed(time, now) : word),
  );
}
