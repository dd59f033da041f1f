// The fields of a form. Each gives the value that was meant, or says beside itself what is wrong.

import { h, more } from "./dom.js";
import { Refused } from "./link.js";
import { capital, exactDuration, spaced } from "./words.js";

const MAX_FILE_BYTES = 750_000; // In base64, this fits in a request.
const SHOWN_ROWS = 3;
const UNITS_MS = { seconds: 1000, minutes: 60_000, hours: 3_600_000 };
const DECIMAL_MARK = (1.5).toLocaleString().includes(",") ? "," : ".";
const NUMBER = /^[-+]?(\d+|\d*([.,])\d+)(e[-+]?\d+)?$/i;
const MAYBE_THOUSANDS = /^[-+]?[1-9]\d{0,2}[.,]\d{3}$/;

class Mistake extends Error {}

let lastId = 0;

// Each of these gives the `element` to show, and a way to `read` its value. A field that has a
// mistake marks itself `data-wrong` instead. `robot` has its `places`, and can `readTable`.

export function group(specs, values, robot) {
  const given = (name) => (Object.hasOwn(values, name) ? values[name] : undefined);
  const fields = Object.entries(specs).map(([name, spec]) => [name, field(name, spec, given(name), robot)]);
  return {
    element: h("div.fields", {}, fields.map(([, each]) => each.element)),
    read: () => Object.fromEntries(fields.map(([name, each]) => [name, each.read()])),
  };
}

function field(name, spec, given, robot) {
  const title = spec.title ?? spaced(spec.type === "duration_ms" ? name.replace(/_ms$/, "") : name);
  const value = given ?? spec.default ?? undefined;
  if (!spec.items && !spec.fields) return labelled(title, spec, single(spec, value, robot.places));
  const inside = { places: robot.places }; // Only a list that is a whole input can come from a file.
  const typed = spec.items ? list(title, spec.items, value, inside) : group(spec.fields, value ?? {}, inside);
  const inner = spec.items && robot.readTable ? orTable(typed, title, (file) => robot.readTable(name, file)) : typed;
  const hint = spec.description && h("span.muted", {}, spec.description);
  return { ...inner, element: h("fieldset", {}, h("legend", {}, capital(title)), hint, inner.element) };
}

function labelled(title, spec, { input, unit, hint, parse }) {
  const id = `field-${++lastId}`;
  const problem = h("p.problem", {});
  const hints = h("p.muted", {}, [spec.description, hint].filter(Boolean).join(" "));
  const notes = h("div", { id: `${id}-notes` }, hints, problem);
  const element = h("div.field", {}, h("label", { for: id }, capital(title)), h("div.entry", {}, input, unit), notes);
  const tell = (text) => {
    problem.textContent = text;
    for (const name of ["aria-invalid", "data-wrong"]) input.setAttribute(name, text !== "");
  };
  input.id = id;
  input.dataset.title = capital(title);
  input.setAttribute("aria-describedby", notes.id);
  element.addEventListener("input", () => tell(""));
  const read = () => {
    try {
      tell("");
      return parse();
    } catch (error) {
      if (!(error instanceof Mistake)) throw error;
      return tell(error.message);
    }
  };
  return { element, read };
}

/** With no `values` to begin with, it may not be left empty: someone would have forgotten it. */
function list(title, spec, values, robot) {
  const items = new Set();
  const add = h("button", { type: "button", "aria-label": `Add to ${title}` }, "+ Add");
  const problem = h("p.problem", {});
  const element = h("div.fields.list", { "data-title": capital(title), tabindex: -1 }, add, problem);
  const tell = (text) => element.setAttribute("data-wrong", (problem.textContent = text) !== "");
  const append = (value) => {
    const item = field(title, spec, value, robot);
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
  values?.forEach((value) => append(value));
  add.addEventListener("click", () => {
    tell("");
    append().querySelector("input, select, textarea, button").focus();
  });
  const read = () => {
    tell(values || items.size ? "" : "Add at least one.");
    return [...items].map((item) => item.read());
  };
  return { element, read };
}

/** A list that is either `typed`, or read by the host from a CSV file. */
function orTable(typed, title, readTable) {
  let rows = null;
  let latest = null; // The file whose answer counts.
  const picker = h("input", { type: "file", hidden: true });
  const choose = h("button", { type: "button", "aria-label": `Choose a CSV file for ${title}` }, "Choose a CSV file");
  const remove = h("button", { type: "button", hidden: true }, "Remove the file");
  const status = h("div", { role: "status", tabindex: -1 });
  const byHand = h("fieldset", {}, typed.element);
  const show = (value, ...lines) => {
    rows = value;
    byHand.hidden = byHand.disabled = latest !== null;
    remove.hidden = latest === null;
    status.setAttribute("data-wrong", latest !== null && rows === null);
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
    const refuse = (why) => show(null, h("p.problem", {}, `${file.name}: ${why}`));
    if (file.size > MAX_FILE_BYTES) return refuse("it is larger than this page's limit of 750 kB.");
    show(null, h("p", {}, `Reading ${file.name}…`));
    try {
      const items = await readTable(await base64(file));
      if (file !== latest) return;
      if (items.length) show(items, ...preview(file.name, items));
      else refuse("it has a header, and no rows.");
    } catch (error) {
      if (file === latest) refuse(error instanceof Refused ? error.message : "it could not be read. Choose it again.");
    }
  });
  const element = h("div", {}, byHand, h("div.file", {}, status, choose, remove, picker));
  return { element, read: () => (latest ? rows : typed.read()) };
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

// Each of these gives an `input`, and a way to `parse` it, which may throw a `Mistake`.

function single(spec, value, places) {
  const isDuration = spec.type === "duration_ms";
  if (spec.enum) return oneOf(spec.enum, value, isDuration ? exactDuration : String);
  if (spec.type === "map_location" && places.length) {
    const isMissing = value !== undefined && !places.includes(value);
    return { ...oneOf(places, value, String), hint: isMissing && `“${value}” is not on this robot's map.` };
  }
  if (spec.type === "boolean") {
    if (value === undefined) return oneOf([true, false], value, (it) => (it ? "Yes" : "No"));
    const input = h("input", { type: "checkbox", checked: value });
    return { input, parse: () => input.checked };
  }
  if (["string", "map_location"].includes(spec.type)) return text(spec, value);
  return isDuration ? duration(spec, value) : number(spec, value);
}

function oneOf(choices, value, inWords) {
  const options = choices.map((each, at) => h("option", { value: at, selected: each === value }, inWords(each)));
  const input = h("select", {}, !choices.includes(value) && h("option", { value: "" }, "Choose…"), options);
  return { input, parse: () => choices[input.value] ?? fail("Choose one.") };
}

function text(spec, value = "") {
  const isPlace = spec.type === "map_location";
  const lines = value.split(/\r\n?|\n/).length;
  const input = lines > 1 ? h("textarea", { rows: lines }, value) : h("input", { value, autocapitalize: isPlace && "off" });
  const shown = input.value; // A browser changes the ends of lines.
  const mayBeBlank = !isPlace && !spec.required && spec.default?.trim() === "";
  const parse = () => {
    if (!mayBeBlank && !input.value.trim()) fail("Fill this in.");
    return input.value === shown ? value : isPlace ? input.value.trim() : input.value;
  };
  return { input, parse };
}

function number(spec, value) {
  const input = digits(value, spec.minimum !== null && spec.minimum >= 0);
  const hint = range(spec, written);
  return { input, hint, parse: () => within(spec, parseNumber(input.value, spec.type === "integer"), hint) };
}

function duration(spec, value) {
  const fitting = Object.keys(UNITS_MS).findLast((name) => value && value % UNITS_MS[name] === 0) ?? "seconds";
  const input = digits(value === undefined ? value : value / UNITS_MS[fitting], true);
  const options = Object.keys(UNITS_MS).map((name) => h("option", { selected: name === fitting }, name));
  const unit = h("select", { "aria-label": "Unit" }, options);
  const hint = range(spec, exactDuration);
  const parse = () => {
    const exact = parseNumber(input.value, false) * UNITS_MS[unit.value];
    const ms = Math.round(exact);
    if (ms < 0) fail("A time cannot be below 0.");
    if (Math.abs(exact - ms) > 1e-4) fail("Give it to the nearest thousandth of a second.");
    return Number.isSafeInteger(ms) ? within(spec, ms, hint) : fail("That is too long.");
  };
  return { input, unit, hint, parse };
}

/** Not of the type `number`, which drops a comma unseen. A tablet's pad of digits has no minus. */
const digits = (value, isPositive) =>
  h("input", { value: value === undefined ? "" : written(value), inputmode: isPositive && "decimal" });

const written = (value) => String(value).replace(".", DECIMAL_MARK);

/** Take a point or a comma before decimals, unless it may as well stand between thousands. */
function parseNumber(typed, isWhole) {
  const entry = typed.trim().replace("−", "-");
  const [, , mark] = entry.match(NUMBER) ?? fail(entry ? "Write only a number, with nothing between its thousands." : "Fill this in.");
  if (MAYBE_THOUSANDS.test(entry) && (isWhole || mark !== DECIMAL_MARK)) {
    const orDecimals = isWhole ? "" : `, or ${entry.replace(mark, DECIMAL_MARK)} if it has decimals`;
    fail(`Write ${entry.replace(mark, "")} if it has thousands${orDecimals}.`);
  }
  const value = Number(entry.replace(",", "."));
  if (isWhole && Number.isFinite(value) && !Number.isInteger(value)) fail("Write a whole number.");
  return Math.abs(value) <= (isWhole ? Number.MAX_SAFE_INTEGER : Number.MAX_VALUE) ? value : fail("That is too large.");
}

function range({ minimum, maximum }, inWords) {
  if (minimum !== null && maximum !== null) return `From ${inWords(minimum)} to ${inWords(maximum)}.`;
  if (minimum !== null) return `At least ${inWords(minimum)}.`;
  return maximum !== null && `At most ${inWords(maximum)}.`;
}

function within({ minimum, maximum }, value, hint) {
  const isOutside = value < (minimum ?? -Infinity) || value > (maximum ?? Infinity);
  return isOutside ? fail(`It must be ${hint[0].toLowerCase()}${hint.slice(1)}`) : value;
}

function fail(message) {
  throw new Mistake(message);
}
