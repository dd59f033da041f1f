// The workflows that the host offers, each with a form for its inputs.

import { h } from "./dom.js";
import { Refused } from "./link.js";
import { scrollToTop } from "./presses.js";

const NO_ANSWER =
  "No answer: it may or may not have started. Pressing Start again does not start it twice.";

export function library({ library: workflows, places }, commands) {
  const none = h("div.card.empty", {}, "This host offers no workflows. Serve it with --workflows DIR.");
  const rows = workflows.map((workflow) => h("li", {}, entry(workflow, places, commands)));
  return [h("h2", {}, "Start"), rows.length ? h("ul.card.rows", {}, rows) : none];
}

function entry(workflow, places, commands) {
  const description = workflow.description && h("span.muted", {}, workflow.description);
  const summary = h("summary", {}, h("div", {}, h("h3", {}, workflow.name), description));
  if (!workflow.valid) {
    const { message } = workflow.issues.find((issue) => issue.severity === "error");
    return h("details", {}, summary, h("p.problem", {}, `This robot cannot run it. ${message}`));
  }
  const inputs = group(withPlaces({ fields: workflow.inputs }, places).fields, {});
  const problem = h("p.problem", { role: "alert" });
  const start = h("button.primary", {}, "Start");
  const form = h("form", {}, inputs.element, problem, start);
  const details = h("details", { name: "workflow" }, summary, form);
  let unanswered = null; // A start that got no reply, whose key a second try must use.

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const values = inputs.read();
    const request = JSON.stringify(values);
    if (unanswered?.request !== request) unanswered = { request, key: randomKey() };
    start.disabled = true;
    problem.textContent = "";
    try {
      await commands.start(workflow, values, unanswered.key);
      unanswered = null;
      details.open = false;
      summary.focus({ preventScroll: true });
      scrollToTop();
    } catch (error) {
      problem.textContent = error instanceof Refused ? `Not started: ${error.message}` : NO_ANSWER;
    }
    start.disabled = false;
  });
  return details;
}

/** The same type, with a choice of the robot's places for each `map_location` in it. */
function withPlaces(spec, places) {
  if (spec.items) return { ...spec, items: withPlaces(spec.items, places) };
  if (spec.fields) {
    const fields = Object.entries(spec.fields).map(([name, each]) => [name, withPlaces(each, places)]);
    return { ...spec, fields: Object.fromEntries(fields) };
  }
  return spec.type === "map_location" && places.length ? { ...spec, enum: spec.enum ?? places } : spec;
}

// Each of these gives the `element` to show, and a way to `read` its value.

function field(name, spec, value = spec.default ?? undefined) {
  const title = spec.title ?? name.replaceAll("_", " ");
  const hint = spec.description && h("span.muted", {}, spec.description);
  if (spec.items || spec.fields) {
    const inner = spec.items ? list(title, spec.items, value ?? []) : group(spec.fields, value ?? {});
    return { ...inner, element: h("fieldset", {}, h("legend", {}, title), hint, inner.element) };
  }
  const { element, read } = single(spec, value);
  const unit = spec.type === "duration_ms" ? " (ms)" : "";
  return { read, element: h("label", {}, h("span", {}, title + unit), element, hint) };
}

function group(specs, values) {
  const fields = Object.entries(specs).map(([name, spec]) => [name, field(name, spec, values[name])]);
  return {
    element: h("div.fields", {}, fields.map(([, each]) => each.element)),
    read: () => Object.fromEntries(fields.map(([name, each]) => [name, each.read()])),
  };
}

function list(title, spec, values) {
  const items = new Set();
  const add = h("button", { type: "button", "aria-label": `Add to ${title}` }, "+ Add");
  const element = h("div.fields.list", {}, add);
  const append = (value) => {
    const item = field(title, spec, value);
    const remove = h("button", { type: "button", "aria-label": `Remove from ${title}` }, "✕");
    const row = h("div.item", {}, item.element, remove);
    remove.addEventListener("click", () => {
      items.delete(item);
      row.remove();
      add.focus();
    });
    items.add(item);
    add.before(row);
    return row;
  };
  values.forEach((value) => append(value));
  add.addEventListener("click", () => append().querySelector("input, select, button").focus());
  return { element, read: () => [...items].map((item) => item.read()) };
}

function single(spec, value) {
  if (spec.enum) {
    const options = spec.enum.map((each, at) => h("option", { value: at, selected: each === value }, String(each)));
    const unchosen = !spec.enum.includes(value) && h("option", { value: "" }, "Choose…");
    const element = h("select", { required: true }, unchosen, options);
    return { element, read: () => spec.enum[element.value] };
  }
  if (spec.type === "boolean") {
    const element = h("input", { type: "checkbox", checked: value === true });
    return { element, read: () => element.checked };
  }
  if (["string", "map_location"].includes(spec.type)) {
    const isPlace = spec.type === "map_location";
    const element = h("input", { value, required: isPlace, autocapitalize: isPlace && "off" });
    return { element, read: () => (isPlace ? element.value.trim() : element.value) };
  }
  const isWhole = spec.type !== "number";
  const min = isWhole && spec.minimum !== null ? Math.ceil(spec.minimum) : spec.minimum;
  const limits = { min, max: spec.maximum, step: isWhole ? 1 : "any" };
  const element = h("input", { type: "number", value, required: true, ...limits });
  return { element, read: () => element.valueAsNumber };
}

// `crypto.randomUUID` is missing from a page that came over plain HTTP.
const randomKey = () => `page-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
