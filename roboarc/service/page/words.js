// States, times and values in words. Whether the robot has stopped is for the host to say.

import { isUnconfirmed } from "./run.js";

const LOOKS = {
  pending: ["○", "", "quiet"],
  queued: ["○", "Queued", "quiet"],
  running: ["●", "Running", "active"],
  pausing: ["◐", "Pause requested", "warning"],
  paused: ["‖", "Paused", "held"],
  canceling: ["◐", "Stop requested", "warning"],
  succeeded: ["✓", "Succeeded", "good"],
  failed: ["✗", "Failed", "bad"],
  canceled: ["■", "Cancelled", "held"],
  timed_out: ["◷", "Timed out", "bad"],
  unseen: ["?", "End not seen", "bad"],
};
const GROUPS = {
  sequence: "In order",
  parallel_all: "Together",
  race: "Until one ends",
  fallback: "First that works",
  ensure: "With a cleanup",
};
const UNCONFIRMED = ["!", "Stop NOT confirmed", "bad"];

/** A state never shows by its colour alone. */
export function look(status) {
  const [glyph, word, tone] = isUnconfirmed(status) ? UNCONFIRMED : (LOOKS[status.state] ?? ["?", status.state, "quiet"]);
  return { glyph, word, tone };
}

/** One sentence on how a run stands, or nothing if its state says it all. */
export function verdict(status) {
  const { state, error, cancelAt, finishedAt, caveat = "" } = status;
  if (isUnconfirmed(status)) {
    return `It ended before ${error.details.resources?.join(", ") || "the robot"} was seen at rest.`;
  }
  if (error) return error.message;
  if (state === "canceling") return "The run has not ended yet.";
  if (state === "pausing") return "The run has not been seen to stand still yet.";
  if (state === "paused") return status.pauseReason ?? caveat;
  if (state === "canceled") {
    if (!cancelAt) return caveat; // The robot ended it, or we have only its summary.
    return `Ended ${duration(finishedAt - cancelAt)} after the request. ${caveat}`.trim();
  }
  return state === "succeeded" && cancelAt ? "The work was done before the stop took effect." : "";
}

/** What a node does, with its values once it has them. `titles` are the capabilities'. */
export function summary({ spec, status, children }, titles) {
  const known = { ...spec, ...status.started.bound };
  const lap = (key, of) => {
    const at = children[0].status.started[key];
    return at ? `${at} of ${of}` : "";
  };
  const time = (ms) => (ms === undefined ? "" : duration(ms / 1000));
  const given = status.started.args ?? spec.args ?? {};
  const [only, ...others] = Object.values(given);
  const args = typeof only === "string" && !others.length ? `“${clip(only)}”` : pairs(given);
  const ownName = /-\d+$/.test(spec.id) ? "" : spec.id; // Not one that was made up for it.
  const [what, detail] = {
    capability: () => [titles.get(spec.capability.id) ?? spec.capability.id, args],
    ask: () => ["Ask", [known.text, status.output.answer].filter(Boolean).join(" → ")],
    wait: () => ["Wait", time(known.duration_ms)],
    timeout: () => ["Within", time(known.timeout_ms)],
    retry: () => ["Try", lap("attempt", known.attempts)],
    repeat: () => ["Repeat", lap("iteration", known.count)],
    for_each: () => [`For each ${spec.as}`, lap("iteration", status.started.count)],
    call: () => [spec.workflow.name, args],
    guard: () => ["While", condition(spec.while)],
    if: () => ["If", condition(spec.condition)],
    fail: () => ["Fail", known.reason],
  }[spec.type]?.() ?? [GROUPS[spec.type] ?? spec.type, ownName];
  return { what: spec.description ?? what, detail: detail ?? "" };
}

const SIGNS = { eq: "=", ne: "≠", lt: "<", le: "≤", gt: ">", ge: "≥" };

function condition(test) {
  if (test.all || test.any) {
    const part = (each) => (each.all || each.any ? `(${condition(each)})` : condition(each));
    return (test.all ?? test.any).map(part).join(test.all ? " and " : " or ");
  }
  const sign = SIGNS[test.op] ?? test.op.replace("_", " ");
  return `${test.field ?? test.ref} ${sign} ${test.value ?? ""}`.trim();
}

export function shown(value) {
  if (value === null) return "–";
  if (Array.isArray(value)) return value.map(shown).join(", ") || "none";
  if (typeof value === "number") return String(Math.round(value * 1000) / 1000);
  return typeof value === "object" ? `(${pairs(value)})` : String(value);
}

export function pairs(values) {
  return clip(Object.entries(values).map(([name, value]) => `${name}: ${shown(value)}`).join("; "));
}

const clip = (text) => (text.length > 200 ? `${text.slice(0, 199)}…` : text);

export function duration(seconds) {
  if (seconds < 10) return `${Math.max(seconds, 0).toFixed(1)} s`;
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function clock(seconds) {
  const moment = new Date(seconds * 1000);
  const isToday = moment.toDateString() === new Date().toDateString();
  return moment.toLocaleString([], { timeStyle: "short", dateStyle: isToday ? undefined : "short" });
}
