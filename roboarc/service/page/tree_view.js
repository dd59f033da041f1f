// A run's tree, folded down to what is in play.

import { h, more } from "./dom.js";
import { isActive } from "./run.js";
import { duration, look, summary } from "./words.js";

const SHOWN_NODES = 40;
const MAX_INDENT = 8;
const FOLDED = ["pending", "succeeded", "canceled"];

/** A large tree shows the part around the step that is at work, or that began last. */
export function tree(run, titles, now) {
  const rows = [...visible(run.root, 0, true, run.status.state === "canceled")];
  const recency = ([{ status }]) => (isActive(status) ? Infinity : (status.startedAt ?? 0));
  const later = (best, row, at) => (recency(row) >= recency(rows[best]) ? at : best);
  const focus = rows.reduce(later, 0);
  const first = Math.max(Math.min(focus - SHOWN_NODES / 2, rows.length - SHOWN_NODES), 0);
  const lines = rows.slice(first, first + SHOWN_NODES).map((row) => line(...row, titles, now));
  return h("div", {}, h("ol.tree", {}, lines), more(rows.length - lines.length));
}

/** A node that only wraps others needs no line of its own, unless it has something to say. */
function* visible(node, depth, isOnlyChild, showsStops) {
  const { spec, status, children, role } = node;
  const isFolded = FOLDED.includes(status.state) && !(showsStops && status.state === "canceled");
  const isRetrying = spec.type === "retry" && children[0].status.started.attempt > 1;
  const isWrapper = spec.type === "sequence" ? isOnlyChild : spec.type === "retry" && !isRetrying;
  const isHidden = isWrapper && !spec.description && !role;
  if (!isHidden) yield [node, depth];
  for (const child of isHidden || !isFolded ? children : []) {
    const isAlone = children.length === 1 && (isOnlyChild || !isHidden);
    yield* visible(child, isHidden ? depth : depth + 1, isAlone, showsStops);
  }
}

function line(node, depth, titles, now) {
  const { id, role, status, children } = node;
  const isPausing = status.state === "canceling" && status.cancelReason === "pause";
  const { glyph, word, tone } = look(isPausing ? { state: "pausing" } : status);
  const { what, detail } = summary(node, titles);
  const atWork = !children.length && isActive(status);
  const { percent, message, stage } = atWork ? status.progress : {};
  const error = status.error?.message;
  const isOwnError = !children.some((child) => child.status.error?.message === error);
  const remark = (isOwnError && error) || message || stage;
  const isTimed = ["running", "succeeded"].includes(status.state);
  const words = [
    h("span.what", {}, role ? `${role}: ${what}` : what),
    h("span.muted", {}, ` ${detail}`),
    remark ? h("p.muted", {}, remark) : null,
    typeof percent === "number" && h("progress", { max: 100, value: percent }),
  ];
  return h(
    `li.${status.state}${atWork ? ".at-work" : ""}`,
    { "data-key": id, "data-depth": Math.min(depth, MAX_INDENT), title: id },
    h(`span.glyph.${tone}`, { role: "img", "aria-label": word || "Not started" }, glyph),
    h("div", {}, words),
    h("span.time", {}, isTimed ? duration((status.finishedAt ?? now) - status.startedAt) : word),
  );
}
