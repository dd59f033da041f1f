// Wires the page together, and draws it ten times a second.

import { banners, heading } from "./banners.js";
import { Commands } from "./commands.js";
import { h, patch } from "./dom.js";
import { library } from "./library.js";
import { Link } from "./link.js";
import { Model } from "./model.js";
import { isTyping, listen, scrollToTop, watchButtons } from "./presses.js";
import { prompts, queue, runs } from "./runs_view.js";
import { recentRuns, status } from "./status_view.js";

const FRAME_MS = 100;
const WRONG_TOKEN = "The host does not accept this token.";
const IGNORED = "Nothing was done: that button had just moved or changed. Look, and press again.";

const link = new Link(() => [model, commands].forEach((each) => each.forget()));
const model = new Model(link);
const commands = new Commands(link, model);
const byId = (id) => document.getElementById(id);
let drawnLibrary = {};
let drawnRuns = "";

function draw() {
  link.adoptToken();
  const { note } = commands;
  const isShown = Boolean(link.caller && model.profile);
  const title = isShown ? (model.displayName ?? model.profile.title) : "RoboArc";
  document.title = isShown && model.prompts.length ? `(?) ${title}` : title;
  patch(byId("heading"), heading(title, link.locked ? "not signed in" : model.health));
  patch(byId("banners"), banners(model, link, commands));
  patch(byId("note"), [note && h(note.isBad ? "p.bad" : "p", {}, note.text)]);
  const problem = link.isRefused ? WRONG_TOKEN : link.trouble && `Not signed in yet: ${link.trouble}.`;
  patch(byId("sign-in-problem"), [link.locked && link.token !== "" && problem !== "" && new Text(problem)]);
  byId("sign-in").hidden = !link.locked;
  byId("robot").hidden = !isShown;
  if (isShown) drawRobot(model.health === "live");
  else eraseRobot();
  watchButtons();
}

function drawRobot(isLive) {
  byId("robot").classList.toggle("stale", !isLive);
  drawRuns(isLive);
  patch(byId("queue"), [queue(model, isLive)]);
  patch(byId("recent"), [recentRuns(model)]);
  patch(byId("status"), status(model, link));
  drawLibrary();
  const hadNoPrompt = !byId("prompts").firstChild;
  patch(byId("prompts"), prompts(model, isLive));
  if (hadNoPrompt && model.prompts.length && !isTyping()) scrollToTop();
}

function eraseRobot() {
  for (const part of byId("robot").querySelectorAll("[id]")) part.replaceChildren();
  drawnLibrary = {};
}

/** A tree grows and folds with each step. Its room only grows, so the buttons below it can settle. */
function drawRuns(isLive) {
  const room = byId("runs");
  patch(room, [runs(model, link.now, isLive)]);
  const underWay = [...room.querySelectorAll(".run:has(.controls)")];
  const cards = underWay.map((card) => [card.dataset.key, card.lastChild.open]);
  const drawn = JSON.stringify([cards, room.offsetWidth]);
  room.style.minHeight = cards.length && drawn === drawnRuns ? `${room.offsetHeight}px` : "";
  drawnRuns = drawn;
}

/** A form holds what someone has typed, so it is drawn anew only if its workflow's entry has changed. */
function drawLibrary() {
  const { library: workflows, places } = model;
  if (!workflows || (workflows === drawnLibrary.workflows && places === drawnLibrary.places)) return;
  const room = byId("library");
  const rows = () => [...room.querySelectorAll(":scope > ul > li")];
  const keys = workflows.map((workflow) => JSON.stringify([workflow, places]));
  if (String(keys) !== String(drawnLibrary.keys)) {
    const [old, focused] = [rows(), document.activeElement];
    room.replaceChildren(...library(model, commands));
    rows().forEach((row, at) => row.replaceWith(old[drawnLibrary.keys?.indexOf(keys[at])] ?? row));
    focused?.focus({ preventScroll: true });
  }
  drawnLibrary = { workflows, places, keys };
}

/** A link may bring the token after `#token=`, which a browser sends to no server. */
function takeTokenFromLink() {
  const [, token] = location.hash.match(/^#token=(.*)/) ?? [];
  if (token === undefined) return;
  history.replaceState(null, "", location.pathname);
  link.signIn(new URLSearchParams(`token=${token.replaceAll("+", "%2B")}`).get("token"));
}

listen(commands.actions, () => commands.tell(IGNORED, true));
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  link.signIn(byId("token").value.trim());
  event.target.reset();
});
addEventListener("hashchange", takeTokenFromLink);

takeTokenFromLink();
link.follow((frame, isFirst) => model.hear(frame, isFirst));
model.keepUp();
setInterval(draw, FRAME_MS);
// A tab that is out of sight has slow timers.
addEventListener("storage", draw);
document.addEventListener("visibilitychange", draw);
draw();
