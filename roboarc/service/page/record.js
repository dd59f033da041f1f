// One run, at its own address: what to do next, its results, who did what, and its steps by lap.

import { h } from "./dom.js";
import { glyph, runLink } from "./runs_view.js";
import { capital, clock, dayOf, duration, spaced, timeOfDay } from "./words.js";

const STEPS_A_PAGE = 200; // As many as the host gives.

/** "Do what remains" and "Start again". Each says what it would do before its button can be pressed. */
export function nextSteps({ card, plan, no_plan, may_start_again, taken_up_by, started_again_by, takes_up }, { status }, isLive) {
  const offer = (title, lines, choices) => {
    const button = ({ label, unfinished }) => {
      const data = { "data-action": "resubmit", "data-run": card.run_id, "data-name": card.name, "data-seen": status?.ts };
      const query = { "data-remaining": title !== "Start again", "data-unfinished": unfinished };
      return h("button.primary", { ...data, ...query, disabled: !isLive || status?.stopped }, label);
    };
    const held = status?.stopped && h("p.problem", {}, "Nothing can start until the robot has been resumed.");
    const body = h("div.plan", {}, lines.map((line) => h("p", {}, line)), held, choices.map(button));
    return h("details.offer", { name: "next", "data-key": `${title} ${card.run_id}` }, h("summary", {}, title), body);
  };
  const again = ["It does everything from the beginning, with the same inputs. What was done is done a second time."];
  return [
    taken_up_by && h("p.remark", {}, runLink(taken_up_by, "Open the run that took it up")),
    started_again_by && h("p.remark", {}, runLink(started_again_by, "Open the run that started it again")),
    takes_up && h("p.remark", {}, runLink(takes_up, "Open the run that it takes up")),
    no_plan && h("p.remark", {}, no_plan),
    plan && offer("Do what remains", plan.lines, plan.choices),
    may_start_again && offer("Start again", again, [{ label: "Start it from the beginning" }]),
  ].filter(Boolean);
}

/** Each table of outputs, with at most `limit` rows. `ifCut` is what leads to the others. */
export function results({ card, outputs }, limit, ifCut) {
  const caveat = outputs.length > 0 && card.state !== "succeeded" && h("p.muted", {}, "It did not succeed, so these are not complete.");
  const download = ({ name }) => {
    const file = [card.workflow_id, dayOf(new Date(card.finished_at * 1000)), name].filter(Boolean).join("-");
    const data = { "data-action": "download", "data-run": card.run_id, "data-output": name, "data-file": `${file}.csv` };
    return h("button", { ...data, "aria-label": `Download ${spaced(name) || "the results"}` }, "Download");
  };
  return [caveat, ...outputs.map((each) => table(each, "Results", limit, ifCut, download(each)))];
}

export function record(data, limit) {
  const showMore = () => h("button", { "data-action": "showMore" }, "Show more");
  const fact = ({ at, text }) => h("li", {}, h("span.time", {}, clock(at)), " ", text);
  const part = (title, ...content) => h("section", { "data-key": title }, h("h2", {}, title), h("div.card.parts", {}, ...content));
  return [
    data.behind && h("p.muted", {}, "Still reading this long run…"),
    data.outputs.length > 0 && part("Results", results(data, limit, showMore)),
    data.inputs.length > 0 && part("Inputs", data.inputs.map((each) => table(each, "Inputs", limit, showMore))),
    part("Who did what", h("ol.facts", {}, data.facts.map(fact))),
    data.step_count > 0 && part("Steps", laps(data.steps), pages(data)),
  ];
}

function table({ name, columns, rows }, otherwise, limit, ifCut, download) {
  const title = capital(spaced(name));
  const cell = (text, at) => (name || at ? h("td", {}, text) : h("th", { scope: "row" }, spaced(text)));
  const head = name && h("thead", {}, h("tr", {}, columns.map((column) => h("th", { scope: "col" }, spaced(column)))));
  const body = h("tbody", {}, rows.slice(0, limit).map((row) => h("tr", {}, row.map(cell))));
  const isCut = rows.length > limit;
  const count = `${isCut ? `${limit.toLocaleString("en")} of ` : ""}${rows.length.toLocaleString("en")} ${rows.length === 1 ? "row" : "rows"}`;
  const scroller = { role: "group", tabindex: 0, "aria-label": title || otherwise };
  return h(
    "div.table",
    { "data-key": `table ${name}` },
    name ? h("h3", {}, title, " ", h("span.muted", {}, count)) : null,
    rows.length > 0 && h("div.scroller", scroller, h("table", {}, head || null, body)),
    h("div.controls", {}, isCut && ifCut(), download),
  );
}

/** The steps, under a heading wherever the lap changes. */
function laps(steps) {
  const groups = [];
  for (const step of steps) {
    if (groups.at(-1)?.lap !== step.lap) groups.push({ lap: step.lap, lines: [] });
    groups.at(-1).lines.push(line(step));
  }
  return groups.map(({ lap, lines }) => h("div", {}, lap ? h("h3", {}, capital(lap)) : null, h("ol.tree", {}, lines)));
}

function line({ what, detail, look, at, seconds, result }) {
  const when = [timeOfDay(at), seconds !== null && duration(seconds), look.word !== "succeeded" && look.word];
  const lines = [result && h("p", {}, result), h("p.muted", {}, when.filter(Boolean).join(" · "))];
  return h("li", {}, glyph(look), h("div", {}, h("span.what", {}, what), ` ${detail}`, lines.filter(Boolean)));
}

function pages({ card, first_step: first, step_count: count, steps }) {
  if (!first && count <= STEPS_A_PAGE) return null;
  const last = Math.floor((count - 1) / STEPS_A_PAGE) * STEPS_A_PAGE;
  const targets = { First: 0, Earlier: Math.max(first - STEPS_A_PAGE, 0), Later: Math.min(first + STEPS_A_PAGE, last), Last: last };
  const links = Object.entries(targets).filter(([, step]) => step !== first);
  return h(
    "div",
    {},
    h("p.muted", {}, `Steps ${first + 1} to ${first + steps.length} of ${count.toLocaleString("en")}`),
    h("div.controls", {}, links.map(([label, step]) => h("a.button", { href: `#/runs/${card.run_id}?step=${step}` }, label))),
  );
}
