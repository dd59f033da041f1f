// Wires the page together, and draws it ten times a second.

import { banners, heading } from "./banners.js";
import { Commands } from "./commands.js";
import { h, patch } from "./dom.js";
import { library } from "./library.js";
import { Link } from "./link.js";
import { Model } from "./model.js";
import { prompts, queue, runs } from "./runs_view.js";
import { recentRuns, status } from "./status_view.js";

const FRAME_MS = 100;
const WRONG_TOKEN = "The host does not accept this token.";

const link = new Link();
const model = new Model(link);
const commands = new Commands(link, model);
const byId = (id) => document.getElementById(id);
let drawnLibrary = { workflows: null, json: null };

function draw() {
  const isLive = link.health === "live";
  const { note } = commands;
  patch(byId("heading"), heading(model, link));
  patch(byId("banners"), banners(model, link, commands));
  patch(byId("note"), [note && h(note.isBad ? "p.bad" : "p", {}, note.text)]);
  patch(byId("sign-in-problem"), [link.locked && link.token !== "" && new Text(WRONG_TOKEN)]);
  byId("sign-in").hidden = !link.locked;
  byId("robot").hidden = link.locked || !model.profile;
  byId("robot").classList.toggle("stale", !isLive);
  patch(byId("runs"), [runs(model, link.now, isLive)]);
  patch(byId("queue"), [queue(model, isLive)]);
  patch(byId("recent"), [recentRuns(model)]);
  patch(byId("status"), status(model, link));
  drawPrompts(isLive);
  drawLibrary();
}

function drawPrompts(isLive) {
  const hadNone = !byId("prompts").firstChild;
  patch(byId("prompts"), prompts(model, isLive));
  document.title = `${model.prompts.length ? "(?) " : ""}${model.profile?.title ?? "RoboArc"}`;
  if (hadNone && model.prompts.length && !isTyping()) document.querySelector("main").scrollTo(0, 0);
}

/** Only when it has changed, for its forms hold what someone has typed. */
function drawLibrary() {
  if (model.library === drawnLibrary.workflows) return;
  const json = JSON.stringify([model.library, model.places]);
  if (json !== drawnLibrary.json) byId("library").replaceChildren(...library(model, commands));
  drawnLibrary = { workflows: model.library, json };
}

/** A link may bring the token after `#token=`, which a browser sends to no server. */
function takeTokenFromLink() {
  const [, token] = location.hash.match(/^#token=(.*)/) ?? [];
  if (token === undefined) return;
  history.replaceState(null, "", location.pathname);
  link.signIn(new URLSearchParams(`token=${token.replaceAll("+", "%2B")}`).get("token"));
}

const isTyping = () => document.activeElement.matches("input:not([type=checkbox]), select");

document.addEventListener("click", ({ target, detail: taps }) => {
  const data = target.closest("[data-action]")?.dataset;
  // The second half of a double tap on Pause would land on Continue.
  if (data && (taps < 2 || data.action === "stop")) commands.actions[data.action](data);
});
document.addEventListener("keydown", ({ key, ctrlKey, metaKey, repeat }) => {
  if (key?.toLowerCase() === "x" && !(ctrlKey || metaKey || repeat || isTyping())) commands.actions.stop();
});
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
draw();
