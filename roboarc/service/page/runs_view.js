// The prompts, the runs that are under way, and the queue.

import { h, more } from "./dom.js";
import { isOver } from "./run.js";
import { tree } from "./tree_view.js";
import { duration, look, pairs, summary, verdict } from "./words.js";

const SHOWN_PROMPTS = 10;
const SHOWN_RUNS = 10;
const SHOWN_QUEUED = 20;

export function prompts(model, isLive) {
  return model.prompts.slice(0, SHOWN_PROMPTS).map(({ id, run_id, text, choices }) => {
    const button = (choice) =>
      h("button", { "data-action": "answer", "data-prompt": id, "data-choice": choice, disabled: !isLive }, choice);
    return h(
      "section.card.prompt",
      { "data-key": id },
      h("p.muted", {}, `${model.runs.get(run_id)?.name ?? "A run"} asks`),
      h("h2", {}, text),
      h("div.choices", {}, choices.map(button)),
    );
  });
}

/** Those that are under way, or else the last one that the page saw end. */
export function runs(model, now, isLive) {
  const begun = [...model.runs.values()].filter((run) => run.begun);
  const underWay = begun.filter((run) => !isOver(run.status));
  const last = () => begun.sort((a, b) => a.status.finishedAt - b.status.finishedAt).slice(-1);
  const shown = underWay.length ? underWay.slice(0, SHOWN_RUNS) : last();
  const isKnown = isLive && model.knowsEveryRun && !model.unfinished.some((run) => run.behind);
  const nothing = h("div.card.empty", {}, isKnown ? "Nothing is running." : "Not known yet.");
  return h(
    "section",
    {},
    h("h2", {}, shown.length && !underWay.length ? "Last run" : "Now"),
    shown.length ? shown.map((run) => card(run, model, now, isLive)) : nothing,
    more(underWay.length - SHOWN_RUNS),
  );
}

export function badge(status) {
  const { glyph, word, tone } = look(status);
  return h(`span.badge.${tone}`, {}, h("span", { "aria-hidden": "true" }, `${glyph} `), word);
}

function card(run, model, now, isLive) {
  const { titles } = model;
  const { status } = run;
  const since = run.root.status.startedAt ?? status.startedAt;
  const took = duration((status.finishedAt ?? now) - since);
  const sentence = verdict(status) || pairs(status.output);
  const doing = run.steps.slice(0, 3).map((step) => {
    const { what, detail } = summary(step, titles);
    return step.spec.type === "ask" ? "Waiting for an answer" : `${what} ${detail}`;
  });
  return h(
    "article.card.run",
    { "data-key": run.id },
    h("div.title", {}, h("h3", {}, run.name), badge(status)),
    h("p.muted", {}, `${took} · by ${status.started.started_by}`),
    controls(run, model, isLive),
    sentence !== "" && h("p.verdict", { "data-key": "verdict" }, sentence),
    status.state === "running" && h("p.doing", { "data-key": "doing" }, doing.join(" · ") || "…"),
    h("details", { open: true }, h("summary", {}, "Steps"), tree(run, titles, now)),
  );
}

function controls({ id, name, status }, model, isLive) {
  const button = (action, label, attributes) => {
    const data = { "data-action": action, "data-run": id, "data-name": name };
    return h("button", { ...data, ...attributes, "aria-label": `${label} ${name}` }, label);
  };
  if (isOver(status)) return null;
  const isEnding = status.state === "canceling";
  const toggle = ["pausing", "paused"].includes(status.state)
    ? button("continue", "Continue", { disabled: !isLive, "data-seen": model.status?.ts })
    : button("pause", "Pause", { disabled: isEnding });
  const cancel = button("cancel", "Cancel", { disabled: isEnding });
  return h("div.controls", { "data-key": "controls" }, toggle, cancel);
}

export function queue(model, isLive) {
  const waiting = model.unfinished.filter((run) => run.root && !run.begun);
  if (!waiting.length) return null;
  const priority = (run) => run.status.started.priority ?? 0;
  waiting.sort((a, b) => priority(b) - priority(a) || a.status.startedAt - b.status.startedAt);
  const row = (run, at) => {
    const urgency = priority(run) && `priority ${priority(run)}`;
    const details = [verdict(run.status), pairs(run.status.started.inputs), urgency];
    return h(
      "li.queued",
      { "data-key": run.id },
      h("div.title", {}, h("h3", {}, `${at + 1}. ${run.name}`), badge(run.status)),
      h("p.muted", {}, details.filter(Boolean).join(" · ")),
      controls(run, model, isLive),
    );
  };
  return h(
    "section",
    {},
    h("h2", {}, "Queue"),
    h("ol.card.rows", {}, waiting.slice(0, SHOWN_QUEUED).map(row)),
    more(waiting.length - SHOWN_QUEUED),
  );
}
