// After a crash: the one place that leads a supervisor from the first look to the queue's next run.

import { releaseButton, resumeButton } from "./banners.js";
import { h } from "./dom.js";
import { newsItem } from "./news.js";
import { continueQueue } from "./runs_view.js";

/** It lasts while the crash holds the robot, or only the runs that it has paused. */
export function isRecovering({ hasCrashed, status, view }) {
  return hasCrashed || (!status.stopped && Boolean(view?.queue.some((card) => card.outlived_a_crash)));
}

export function recovery(model, brokenOff, isSupervisor, isLive) {
  const { status } = model;
  const { alarms } = status; // Another client can resume though they stand.
  const awaitsRelease = alarms.some(({ release }) => release !== null);
  const look = "The robot's program ended without warning. Keep clear, and see that nothing moves and that its load is safe.";
  const alarm = ({ id, text, release }) =>
    h("div.part", { "data-key": id }, h("p", {}, text), isSupervisor && release !== null && releaseButton(release, isLive));
  const resume = [
    !awaitsRelease && isLive && h("p", {}, status.resume_refusal ?? "Runs and rules can then move the robot."),
    !awaitsRelease && isLive && isSupervisor && resumeButton(status),
  ];
  const queue = continueQueue(model, isLive);
  return h(
    "section.card.recovery",
    { "aria-label": "After the crash" },
    h("h2", {}, "After the crash"),
    model.hasCrashed && !isSupervisor && h("p.problem", {}, "Ask a supervisor to sign in, for steps 2 and 3."),
    h(
      "ol",
      {},
      step("Look at the robot", !model.hasCrashed && !alarms.length, h("p", {}, look)),
      step("Release what you have seen at rest", !alarms.length, alarms.map(alarm), "Nothing is left"),
      step("Resume", !model.hasCrashed, resume),
      step("Continue the queue", false, queue ? !model.hasCrashed && !awaitsRelease && queue : h("p.muted", {}, "The crash has paused no run.")),
      brokenOff.length > 0 && step("Do what remains", false, brokenOff.map((it) => h("div", { "data-key": it.id }, newsItem(it)))),
    ),
  );
}

function step(title, isDone, content, ifDone = "Done") {
  const done = isDone && h("span.good", {}, ` ✓ ${ifDone}`);
  return h("li", { "data-key": title }, h("h3", {}, title, done), !isDone && content);
}
