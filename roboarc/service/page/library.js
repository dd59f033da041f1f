// The workflows that the host offers: what each does, and a form for its inputs.

import { h } from "./dom.js";
import { group } from "./fields.js";
import { scrollTo, watchButtons } from "./presses.js";
import { MAX_INDENT } from "./runs_view.js";

const MAX_START_BYTES = 2 ** 20 - 20;

export function library({ library: workflows, places }, commands) {
  const none = h("div.card.empty", {}, "This host offers no workflows. Serve it with --workflows DIR.");
  const rows = workflows.map((workflow) => h("li", {}, entry(workflow, places, commands)));
  return [h("h2", {}, "Start"), rows.length ? h("ul.card.rows", {}, rows) : none];
}

/** Its form is made each time that it opens, so that it never holds an earlier run's values. */
function entry(workflow, places, commands) {
  const description = workflow.description && h("span.muted", {}, workflow.description);
  const summary = h("summary", {}, h("div", {}, h("h3", {}, workflow.name), description));
  if (!workflow.valid) {
    const { message } = workflow.issues.find((issue) => issue.severity === "error");
    return h("details", {}, summary, h("p.problem", {}, `This robot cannot run it. ${message}`));
  }
  const room = h("div", {});
  const details = h("details", { name: "workflow" }, summary, room);
  const onStarted = () => {
    details.open = false;
    summary.focus({ preventScroll: true });
    scrollTo(null);
  };
  details.addEventListener("toggle", () => {
    room.replaceChildren(...(details.open ? [outline(workflow), form(workflow, places, commands, onStarted)] : []));
    watchButtons();
  });
  return details;
}

function outline(workflow) {
  const line = (text) => h("li", { "data-depth": Math.min(text.search(/\S|$/) >> 1, MAX_INDENT) }, text.trim());
  return h("div.outline", {}, h("h4", {}, "What it does"), h("ul", {}, workflow.outline.map(line)));
}

function form(workflow, places, commands, onStarted) {
  const specs = narrowed({ fields: workflow.inputs }, "", workflow.limits).fields;
  const inputs = group(specs, {}, { places, readTable: (name, content) => commands.readTable(name, specs[name], content) });
  const problem = h("p.problem", { role: "alert" });
  const start = h("button.primary", { type: "button" }, "Start"); // No Enter in a field presses it.
  const element = h("form", { autocomplete: "off" }, inputs.element, problem, start);
  element.addEventListener("submit", (event) => event.preventDefault());
  for (const change of ["input", "click"]) inputs.element.addEventListener(change, () => (problem.textContent = ""));
  start.addEventListener("click", async () => {
    const values = inputs.read();
    const wrong = [...element.querySelectorAll("[data-wrong=true]")].find((it) => !it.closest("[hidden]"));
    wrong?.focus();
    if ((problem.textContent = obstacle(values, wrong))) return;
    start.disabled = true;
    problem.textContent = await commands.start(workflow, values);
    start.disabled = false;
    problem.classList.toggle("refusal", problem.textContent.startsWith("Not started"));
    if (!problem.textContent) onStarted();
  });
  return element;
}

/** The same type, with the `limits` that the mission's steps set at each path in it. */
function narrowed(spec, path, limits) {
  if (spec.enum) return spec;
  if (spec.items) return { ...spec, items: narrowed(spec.items, path, limits) };
  if (spec.fields) {
    const fields = Object.entries(spec.fields).map(([name, it]) => [name, narrowed(it, path ? `${path}.${name}` : name, limits)]);
    return { ...spec, fields: Object.fromEntries(fields) };
  }
  const [least, most] = Object.hasOwn(limits, path) ? limits[path] : [null, null];
  const tighter = (pick, own, other) => (own === null || other === null ? (own ?? other) : pick(own, other));
  return { ...spec, minimum: tighter(Math.max, spec.minimum, least), maximum: tighter(Math.min, spec.maximum, most) };
}

/** Why these values cannot be sent, or "". */
function obstacle(values, wrong) {
  if (wrong) return `Not started: ${wrong.dataset.title ? `look at “${wrong.dataset.title}”` : "the file has not been read"}.`;
  if (new Blob([JSON.stringify(values)]).size <= MAX_START_BYTES) return "";
  return "Not started: the values take more than the limit of 1 MiB. Share the rows between several runs.";
}
