// The workflows that the host offers, each with a form for its inputs.

import { h, more } from "./dom.js";
import { Refused } from "./link.js";
import { scrollToTop } from "./presses.js";

const NO_ANSWER =
  "No answer: it may or may not have started. Pressing Start again does not start it twice.";

const MAX_FILE_BYTES = 750_000; // In base64, this fits in a request.
const MAX_START_BYTES = 2 ** 20 - 20;
const SHOWN_ROWS = 3;
const UNREAD = Symbol("the value of a list whose file is bad, or still on its way");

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
  const inputs = group(withPlaces({ fields: workflow.inputs }, places).fields, {}, commands);
  const problem = h("p.problem", { role: "alert" });
  const start = h("button.primary", {}, "Start");
  const form = h("form", {}, inputs.element, problem, start);
  const details = h("details", { name: "workflow" }, summary, form);
  let unanswered = null; // A start that got no reply, whose key a second try must use.

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const values = inputs.read();
    const request = JSON.stringify(values);
    if ((problem.textContent = obstacle(values, request))) return;
    if (unanswered?.request !== request) unanswered = { request, key: randomKey() };
    start.disabled = true;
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

/** Why these values cannot be sent, or "". */
function obstacle(values, request) {
  if (Object.values(values).includes(UNREAD)) return "Not started: the file has not been read.";
  if (new Blob([request]).size <= MAX_START_BYTES) return "";
  return "Not started: the values take more than the limit of 1 MiB. Share the rows between several runs.";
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

function field(name, spec, value = spec.default ?? undefined, commands = null) {
  const title = spec.title ?? name.replaceAll("_", " ");
  const hint = spec.description && h("span.muted", {}, spec.description);
  if (spec.items || spec.fields) {
    const typed = spec.items ? list(title, spec.items, value ?? []) : group(spec.fields, value ?? {});
    const inner = spec.items && commands ? orTable(typed, title, (file) => commands.readTable(name, spec, file)) : typed;
    return { ...inner, element: h("fieldset", {}, h("legend", {}, title), hint, inner.element) };
  }
  const { element, read } = single(spec, value);
  const unit = spec.type === "duration_ms" ? " (ms, or 90s, 2m)" : "";
  return { read, element: h("label", {}, h("span", {}, title + unit), element, hint) };
}

/** With `commands`, a list among these may come from a file. */
function group(specs, values, commands) {
  const fields = Object.entries(specs).map(([name, spec]) => [name, field(name, spec, values[name], commands)]);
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

/** A list that is either `typed`, or read by the host from a CSV file. */
function orTable(typed, title, readTable) {
  let rows = null;
  let latest = null; // The file whose answer counts.
  const picker = h("input", { type: "file", hidden: true });
  const choose = h("button", { type: "button", "aria-label": `Choose a CSV file for ${title}` }, "Choose a CSV file");
  const remove = h("button", { type: "button", hidden: true }, "Remove the file");
  const status = h("div", { role: "status" });
  const byHand = h("fieldset", {}, typed.element);
  const show = (value, ...lines) => {
    rows = value;
    byHand.hidden = byHand.disabled = rows !== null;
    remove.hidden = rows === null;
    status.replaceChildren(...lines);
  };
  choose.addEventListener("click", () => picker.click());
  remove.addEventListener("click", () => {
    show((latest = null));
    choose.focus();
  });
  picker.addEventListener("change", async () => {
    if (!picker.files.length) return;
    const file = (latest = picker.files[0]);
    picker.value = ""; // So that the same file can be chosen again, once it is mended.
    const refuse = (why) => show(UNREAD, h("p.problem", {}, `${file.name}: ${why}`));
    if (file.size > MAX_FILE_BYTES) return refuse("it is larger than this page's limit of 750 kB.");
    show(UNREAD, h("p", {}, `Reading ${file.name}…`));
    try {
      const items = await readTable(await base64(file));
      if (file === latest) show(items, ...preview(file.name, items));
    } catch (error) {
      if (file === latest) refuse(error instanceof Refused ? error.message : "it could not be read. Choose it again.");
    }
  });
  const element = h("div", {}, byHand, h("div.table", {}, status, choose, remove, picker));
  return { element, read: () => rows ?? typed.read() };
}

function preview(name, items) {
  const words = (it) => (typeof it === "object" ? Object.values(it).map(words).join(" · ") : String(it));
  const count = `${name}: ${items.length.toLocaleString("en")} ${items.length === 1 ? "row" : "rows"}`;
  const first = items.slice(0, SHOWN_ROWS).map((item) => h("p.muted", {}, words(item).slice(0, 200)));
  return [h("p", {}, count), ...first, more(items.length - SHOWN_ROWS) || ""];
}

async function base64(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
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
  if (spec.type === "duration_ms") {
    const element = h("input", { value, required: true, autocapitalize: "off" });
    return { element, read: () => (/^\s*\d+\s*$/.test(element.value) ? Number(element.value) : element.value.trim()) };
  }
  const isWhole = spec.type !== "number";
  const min = isWhole && spec.minimum !== null ? Math.ceil(spec.minimum) : spec.minimum;
  const limits = { min, max: spec.maximum, step: isWhole ? 1 : "any" };
  const element = h("input", { type: "number", value, required: true, ...limits });
  return { element, read: () => element.valueAsNumber };
}

// `crypto.randomUUID` is missing from a page that came over plain HTTP.
const randomKey = () => `page-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
