// Draws the robot from above, among its walls and places.

import { h } from "./dom.js";
import { clock } from "./words.js";

const WIDTH = 360; // Of the picture, in its own units.
const MAX_HEIGHT = 300;
const MARGIN = 26;
const LETTER = 8.5; // About the width of one, and the height of a line.
const LINE = 14;

export function floorPlan({ plan, pose }) {
  const places = Object.entries(plan.places);
  const robot = pose?.frame_id === plan.frame_id ? pose : null;
  const fixed = [...Object.values(plan.places), ...plan.walls.flat()];
  if (!fixed.length) return null;
  const [onScreen, height] = projection(robot ? [...fixed, [robot.x, robot.y]] : fixed);
  const walls = plan.walls.map((wall) => wall.map((point, at) => `${at ? "L" : "M"}${onScreen(point)}`).join(""));
  const where = robot ? `${nearest(robot, places)} at ${clock(robot.at)}.` : "The robot is drawn once it has moved.";
  const picture = h(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": "The floor plan" },
    h("path.walls", { d: walls.join("") }),
    labelled(places.map(([name, point]) => [name, onScreen(point)])),
    robot && h(
      "g.robot",
      { "data-key": "robot", transform: `translate(${onScreen([robot.x, robot.y])}) rotate(${(-robot.heading * 180) / Math.PI})` },
      h("circle", { r: 10 }),
      h("path", { d: "M7 0L-4 5V-5Z" }),
    ),
  );
  return h("section", { "data-key": "Map" }, h("h2", {}, "Map"), h("div.card.map", {}, picture, h("p.muted", {}, where)));
}

/** A function from metres to the picture's units that fits these points in, and the picture's height. */
function projection(points) {
  const [[left, right], [bottom, top]] = [0, 1].map((axis) => {
    return [Math.min, Math.max].map((pick) => points.reduce((most, it) => pick(most, it[axis]), points[0][axis]));
  });
  const scale = Math.min((WIDTH - 2 * MARGIN) / (right - left || 1), (MAX_HEIGHT - 2 * MARGIN) / (top - bottom || 1));
  const onScreen = ([x, y]) => [WIDTH / 2 + (x - (left + right) / 2) * scale, MARGIN + (top - y) * scale].map(Math.round);
  return [onScreen, Math.round((top - bottom) * scale) + 2 * MARGIN];
}

/** A name goes above its place, or below if another's is there. */
function labelled(places) {
  const taken = [];
  return places.map(([name, [x, y]]) => {
    const half = Math.min((name.length * LETTER) / 2, WIDTH / 2);
    const middle = Math.min(Math.max(x, half), WIDTH - half);
    const isFree = (line) => taken.every((it) => Math.abs(it.line - line) > LINE || Math.abs(it.middle - middle) > it.half + half);
    const line = [y - LINE, y + 1.6 * LINE].find(isFree) ?? y - LINE;
    taken.push({ middle, half, line });
    return h("g.place", {}, h("circle", { cx: x, cy: y, r: 4 }), h("text", { x: middle, y: line }, name));
  });
}

function nearest(robot, places) {
  const distances = places.map(([name, [x, y]]) => [Math.hypot(x - robot.x, y - robot.y), name]);
  const [metres, name] = distances.sort((a, b) => a[0] - b[0])[0] ?? [];
  return name === undefined ? "Last reported" : `Last reported ${metres.toFixed(1)} m from ${name},`;
}
