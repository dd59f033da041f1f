// Decides which presses count. Stop always does. No other button does just after it came under the finger.

const SETTLE_MS = 1000; // Longer than a slow double tap, and than a hand takes to hold back.
const MEMORY_MS = 10_000;
const TAP_MS = 500;
const SEEN_PX = 48;

const main = document.querySelector("main");
const stop = document.getElementById("stop");
const trails = new WeakMap(); // For each button: what it does, and where it has been since when.
let view = null; // How `main` was scrolled when we last looked.
let scrolled = 0; // How far the person has scrolled it. That moves nothing behind their back.

/** Call `actions` by each button's `data-action`, and `onIgnored` for a press that does not count. */
export function listen(actions, onIgnored) {
  listenToStop(actions.stop);
  const pressedAt = new Map(); // By pointer.
  const take = (button, event, time) => {
    watchButtons();
    // A key finds its button wherever that has gone, and a form's button is no surprise to it.
    const isByKey = event.type === "click" && event.detail === 0;
    const counts = isByKey ? !button.dataset.action || isSettled(button, time) : isSettled(button, time, event);
    if (counts) return actions[button.dataset.action]?.(button.dataset);
    event.preventDefault();
    event.stopPropagation();
    onIgnored();
  };
  const onClick = (event) => {
    const button = event.target.closest("button:not(#stop)");
    if (button) take(button, event, (event.detail && pressedAt.get("first")) || event.timeStamp);
  };
  addEventListener("click", onClick, { capture: true });
  addEventListener("pointerdown", ({ isPrimary, pointerId, timeStamp }) => {
    if (isPrimary) pressedAt.clear();
    pressedAt.set(isPrimary ? "first" : pointerId, timeStamp);
  });
  // A browser makes no click of a second finger's tap. What halts a run must work all the same.
  addEventListener("pointerup", (event) => {
    const button = event.target.closest("[data-action=pause]:enabled, [data-action=cancel]:enabled");
    const time = pressedAt.get(event.pointerId);
    if (button && event.timeStamp - time < TAP_MS) take(button, event, time);
  });
}

/** On the press itself: after a slide, or with a second finger on the glass, no click follows. */
function listenToStop(act) {
  let liftedAt = -Infinity;
  stop.addEventListener("pointerdown", () => act());
  stop.addEventListener("pointerup", ({ timeStamp }) => (liftedAt = timeStamp));
  stop.addEventListener("keydown", (event) => {
    if (![" ", "Enter"].includes(event.key)) return;
    event.preventDefault();
    if (!event.repeat) act();
  });
  // A screen reader may click with neither a pointer nor a key.
  stop.addEventListener("click", ({ timeStamp }) => timeStamp - liftedAt > TAP_MS && act());
  addEventListener("keydown", ({ key, ctrlKey, metaKey, repeat }) => {
    if (key?.toLowerCase() === "x" && !(ctrlKey || metaKey || repeat || isTyping())) act();
  });
}

export const isTyping = () => document.activeElement.matches("input, select, textarea");

/** Scroll to an element, or with null to the top. That moves the buttons as a change of layout does. */
export function scrollTo(element) {
  watchButtons();
  main.scrollTo(0, 0);
  if (element && isOutOfSight(element)) element.scrollIntoView();
  view = null;
}

/** Whether less than a button's height of an element is in view. */
export function isOutOfSight(element) {
  const [own, room] = [element, main].map((each) => each.getBoundingClientRect());
  return own.bottom < room.top + SEEN_PX || own.top > room.bottom - SEEN_PX;
}

/** Note where each button is, and dim those that would ignore a press. Call it after each drawing. */
export function watchButtons() {
  const time = performance.now();
  const size = [main.scrollHeight, main.clientHeight].join();
  if (view?.size === size) scrolled += main.scrollTop - view.top;
  view = { size, top: main.scrollTop };
  for (const button of document.querySelectorAll("button:not(#stop)")) {
    const isShown = !button.closest("[hidden], details:not([open])");
    if (isShown) extendTrail(button, time);
    else trails.delete(button);
    const isReady = isShown && isSettled(button, time, middleOf(button));
    if (button.hasAttribute("aria-disabled") === isReady) button.ariaDisabled = isReady ? null : "true";
  }
}

function extendTrail(button, since) {
  const meaning = JSON.stringify(button.dataset);
  if (trails.get(button)?.meaning !== meaning) trails.set(button, { meaning, places: [] });
  const { places } = trails.get(button);
  const box = boxOf(button);
  const last = places.at(-1)?.box;
  if (!last || box.some((edge, at) => Math.abs(edge - last[at]) > 1)) places.push({ since, box });
  while (places[1]?.since < since - MEMORY_MS) places.shift();
}

/** Whether the button has had its meaning, and been under `point`, from well before `time` until now. */
function isSettled(button, time, point) {
  const places = trails.get(button)?.places ?? [];
  const first = places.findLastIndex(({ since }) => since <= time - SETTLE_MS);
  if (first < 0 || !point) return first >= 0;
  // A browser gives a near miss to the button too, so take the nearest point inside it.
  const [left, top, right, bottom] = places.at(-1).box;
  const x = Math.min(Math.max(point.clientX, left), right);
  const y = Math.min(Math.max(point.clientY + offsetOf(button), top), bottom);
  return places.slice(first).every(({ box }) => box[0] <= x && box[1] <= y && x <= box[2] && y <= box[3]);
}

function boxOf(button) {
  const { left, top, right, bottom } = button.getBoundingClientRect();
  return [left, top + offsetOf(button), right, bottom + offsetOf(button)];
}

function middleOf(button) {
  const { x, y, width, height } = button.getBoundingClientRect();
  return { clientX: x + width / 2, clientY: y + height / 2 };
}

const offsetOf = (button) => (main.contains(button) ? scrolled : 0);
