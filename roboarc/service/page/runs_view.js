// Draws the host's view of the prompts, the runs that are under way, and the queue.

import { h, more } from "./dom.js";
import { capital, duration } from "./words.js";

const SHOWN_PROMPTS = 10;
const MAX_INDENT = 8;

export const isPaused = (card) => ["pausing", "paused"].includes(card.state);

export function prompts(model, isLive) {
  return model.prompts.slice(0, SHOWN_PROMPTS).map(({ id, run_id, text, choices }) => {
    const button = (choice) =>
      h("button", { "data-action": "answer", "data-prompt": id, "data-choice": choice, disabled: !isLive }, choice);
    const asker = model.view.under_way.find((card) => card.run_id === run_id);
    return h(
      "section.card.prompt",
      { "data-key": id },
      h("p.muted", {}, `${asker?.name ?? "A run"} asks`),
      h("h2", {}, text),
      h("div.choices", {}, choices.map(button)),
    );
  });
}

/** The runs that are under way, or else the last one that ended while the page was open. */
export function runs(model, now, isLive) {
  const { under_way = [], more_under_way = [], recent = [] } = model.view ?? {};
  const underWay = under_way.filter((card) => card.finished_at === null);
  const ended = [...under_way, ...recent].filter((card) => card.finished_at !== null && card.rows.length);
  const shown = underWay.length ? underWay : ended.sort((a, b) => a.finished_at - b.finished_at).slice(-1);
  const nothing = h("div.card.empty", {}, isLive && model.view ? "Nothing is running." : "Not known yet.");
  return h(
    "section",
    {},
    h("h2", {}, shown.length && !underWay.length ? "Last run" : "Now"),
    shown.length ? shown.map((card) => run(card, model, now, isLive)) : nothing,
    more(more_under_way.length),
  );
}

export function queue(model, isLive) {
  const { queue: cards = [], more_queued = [] } = model.view ?? {};
  const row = (card, at) => {
    const details = [card.sentence, ...remarks(card), card.inputs, card.priority && `priority ${card.priority}`];
    return h(
      "li.queued",
      { "data-key": card.run_id },
      h("div.title", {}, h("h3", {}, `${at + 1}. ${card.name}`), badge(card.look)),
      h("p.muted", {}, details.filter(Boolean).join(" · ")),
      controls(card, model, isLive),
    );
  };
  if (!cards.length) return null;
  return h("section", {}, h("h2", {}, "Queue"), h("ol.card.rows", {}, cards.map(row)), more(more_queued.length));
}

export function badge({ glyph, word, tone }) {
  return h(`span.badge.${tone}`, {}, h("span", { "aria-hidden": "true" }, `${glyph} `), capital(word));
}

/** What a run takes up, and who or what asked it to stop. */
export const remarks = (card) => [...card.remarks, capital(card.cause)].filter(Boolean);

function run(card, model, now, isLive) {
  const sentence = card.sentence || card.output;
  const tree = h("div", {}, h("ol.tree", {}, card.rows.map((row) => line(row, now))), more(card.more_rows));
  return h(
    "article.card.run",
    { "data-key": card.run_id },
    h("div.title", {}, h("h3", {}, card.name), badge(card.look)),
    h("p.muted", {}, `${duration((card.finished_at ?? now) - card.began_at)} · by ${card.started_by}`),
    controls(card, model, isLive),
    sentence !== "" && h("p.sentence", { "data-key": "sentence" }, sentence),
    remarks(card).map((text) => h("p.remark.muted", { "data-key": text }, text)),
    card.state === "running" && h("p.doing", { "data-key": "doing" }, card.doing.join(" · ") || "…"),
    h("details", { open: true }, h("summary", {}, "Steps"), tree),
  );
}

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

function line({ id, depth, look, what, detail, remark, percent, at_work, started_at, finished_at }, now) {
  const words = [
    h("span.what", {}, what),
    h("span.muted", {}, ` ${detail}`),
    remark ? h("p.muted", {}, remark) : null,
    percent !== null && h("progress", { max: 100, value: percent }),
  ];
  const word = capital(look.word);
  return h(
    `li${word ? "" : ".pending"}${at_work ? ".at-work" : ""}`,
    { "data-key": id, "data-depth": Math.min(depth, MAX_INDENT), title: id },
    h(`span.glyph.${look.tone}`, { role: "img", "aria-label": word || "Not started" }, look.glyph),
    h("div", {}, words),
    h("span.time", {}, started_at === null ? word : duration((finished_at ?? now) - started_at)),
  );
}
