// What nobody may miss. The page judges its own link, and repeats all else from the host's status.

import { h } from "./dom.js";
import { isPaused } from "./runs_view.js";

const TONES = { confirmed: "held", unconfirmed: "alarm" };

export function heading(title, health, caller) {
  const [glyph, tone] = { live: ["●", "good"], STALE: ["!", "bad"] }[health] ?? ["○", "quiet"];
  const role = caller && h("span.muted", {}, ` · ${caller.role === "full" ? "supervisor" : "operator"}`);
  return [
    h("h1", {}, title),
    h(`p.health.${tone}`, {}, h("span", { "aria-hidden": "true" }, `${glyph} `), health, role),
  ];
}

/** The gravest first, since a small screen may not have room for all. */
export function banners(model, link, commands) {
  const halts = [...commands.halts].map(([path, halt]) => undelivered(path, halt));
  if (link.locked) return halts;
  const { health, trouble, status } = model;
  const stale = health === "STALE" && banner("stale", "warning", "STALE", [`What you see is old: ${trouble}. Trying again…`]);
  if (!link.caller) return [...halts, stale];
  const isLive = health === "live";
  const isSupervisor = link.caller.role === "full";
  const losses = [...model.losses].map(([key, each]) => loss(key, each));
  if (model.hasCrashed) return [...halts, ...losses, isLive ? crash(status) : oldVerdict(), stale];
  return [
    ...halts,
    ...losses,
    ...(status?.alarms ?? []).map((each) => alarm(each, isSupervisor, isLive)),
    stale,
    status?.stopped && (isLive ? verdict(status, isSupervisor || status.operator_may_resume) : oldVerdict()),
    isLive && status.standstill !== null && standstill(model, isSupervisor),
  ];
}

function undelivered(path, { what, runName, problem }) {
  if (!problem) return what === "Stop" && banner(path, "warning", "Stop sent", ["The host has not taken it up yet."]);
  const text = `${runName ? `“${runName}”` : "The robot"} may still be moving: ${problem}. Still trying.`;
  const giveUp = h("button", { "data-action": "giveUp", "data-path": path }, "Give up");
  return banner(path, "alarm", `${what} NOT delivered`, [text], giveUp);
}

function loss(key, { headline, text }) {
  const acknowledge = h("button", { "data-action": "acknowledge", "data-loss": key }, "Acknowledge");
  return banner(`lost ${key}`, "alarm", headline, [text], acknowledge);
}

function verdict(status, mayResume) {
  const { headline, detail, causes, resume_refusal: refusal } = status;
  const outlook = refusal ?? (mayResume ? "Resume would work now." : "A supervisor can resume now.");
  const tone = TONES[status.verdict] ?? "warning";
  return banner("stop", tone, headline, [detail, ...causes, outlook], mayResume && resumeButton(status));
}

/** Its alarms and its buttons are with the steps to take, so that a small screen has room for those. */
function crash({ verdict, headline, detail }) {
  const steps = h("a", { href: "#/" }, "Follow “After the crash”.");
  return banner("stop", TONES[verdict] ?? "warning", headline, [detail, steps]);
}

/** While a run is paused, Resume would do nothing. That run's Continue is the button to press. */
function standstill({ status, view }, mayResume) {
  const hasPausedRun = view?.under_way.some(isPaused);
  return banner("standstill", "held", "Rules are held", [status.standstill], mayResume && !hasPausedRun && resumeButton(status));
}

export function resumeButton({ ts, resume_refusal: refusal }) {
  return h("button", { "data-action": "resume", "data-seen": ts, disabled: refusal !== null }, "Resume");
}

function oldVerdict() {
  return banner("stop", "warning", "Stop not known", ["A stop-all was in force. This page cannot tell how it stands now."]);
}

function alarm({ id, headline, text, release }, mayRelease, isLive) {
  const button = release !== null && mayRelease && releaseButton(release, isLive);
  const advice = mayRelease ? "Release it only once you have seen it at rest." : "Keep clear, and ask a supervisor to release it.";
  return banner(`alarm ${id}`, "alarm", headline, [text, release !== null && advice], button);
}

export function releaseButton(name, isLive) {
  const attributes = { "data-action": "release", "data-name": name, "aria-label": `Release ${name}` };
  return h("button", { ...attributes, disabled: !isLive }, "Release");
}

function banner(key, tone, headline, sentences, button) {
  const lines = sentences.filter(Boolean).flatMap((sentence) => [" ", h("span", {}, sentence)]);
  return h(`div.banner.${tone}`, { "data-key": key }, h("p", {}, h("strong", {}, headline), lines), button);
}
