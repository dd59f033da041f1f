// Wires the page together, and draws the view that its address names, ten times a second.

import { isMute, ringFor } from "./attention.js";
import { banners, heading } from "./banners.js";
import { Commands } from "./commands.js";
import { h, patch } from "./dom.js";
import { floorPlan } from "./floor_plan.js";
import { drawFilters, historyPage, historyPath } from "./history.js";
import { library } from "./library.js";
import { Link } from "./link.js";
import { Model } from "./model.js";
import { News, newsCard } from "./news.js";
import { isOutOfSight, isTyping, listen, scrollTo, watchButtons } from "./presses.js";
import { Reader } from "./reader.js";
import { nextSteps, record, results } from "./record.js";
import { isRecovering, recovery } from "./recovery.js";
import { promptCall, prompts, queue, run, runLink, runs } from "./runs_view.js";
import { recentRuns, status } from "./status_view.js";

const FRAME_MS = 100;
const ROWS_OF_THE_LAST_RUN = 10;
const ROWS_AT_FIRST = 200;
// The parts of each view that are emptied while it is hidden, so that it never opens on old offers.
const OF_THE_PAST = { now: ["runs"], history: ["history"], runs: ["record-head", "record"] };
const WRONG_TOKEN = "The host does not accept this token.";
const OLD_LINK = "The host does not accept this link's token. You stay signed in as before.";
const IGNORED = "Nothing was done: that button had just moved or changed. Look, and press again.";
const CHANGED = "That mission has just been changed, so its form was closed. Open it again.";
const MUTE = "Touch the page once, so that prompts can be heard.";

const link = new Link(() => [model, news, commands].forEach((each) => each.forget()));
const model = new Model(link);
const news = new News(link);
const past = new Reader(link); // A page of the history, or one run's record.
const commands = new Commands(link, model, news);
const byId = (id) => document.getElementById(id);
let drawn = {}; // What the parts that are not drawn each time were last drawn from.
let shownRows = ROWS_AT_FIRST;

function draw() {
  link.adoptToken();
  const isShown = Boolean(link.caller && model.profile && model.status);
  const title = isShown ? (model.displayName ?? model.profile.title) : "RoboArc";
  const note = commands.note ?? (isShown && isMute() && { text: MUTE });
  document.title = isShown && model.prompts.length ? `(?) ${title}` : title;
  patch(byId("heading"), heading(title, link.locked ? "not signed in" : model.health, link.caller));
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

/** The view that the address names: `now`, `history` or `runs`, with its run and its choices. */
function address() {
  const [, view = "now", runId, query] = location.hash.match(/^#\/(history|runs(?=\/[\w-]))\/?([\w-]*)\??(.*)/) ?? [];
  return { view, runId, choices: new URLSearchParams(query) };
}

function drawRobot(isLive) {
  const { view, runId, choices } = address();
  byId("robot").classList.toggle("stale", !isLive);
  for (const [name, parts] of Object.entries(OF_THE_PAST)) {
    byId(`${name}-view`).hidden = name !== view;
    if (name !== view) parts.forEach((id) => byId(id).replaceChildren());
  }
  if (view !== "runs") drawn.record = undefined;
  if (link.now) news.follow(link.now, model.prompts);
  const unseen = news.items;
  patch(byId("tabs"), tabs(view, unseen.length));
  if (view === "history") drawHistory(choices);
  else if (view === "runs") drawRecord(runId, Number(choices.get("step")) || 0, isLive);
  else drawNow(unseen, isLive);
  drawPrompts(isLive);
}

function tabs(view, newsCount) {
  const count = view !== "now" && newsCount > 0 && h("span.badge.bad", {}, `${newsCount} new`);
  const tab = (name, href, ...label) => h("a.button", { href, "aria-current": view === name && "page" }, label);
  return [tab("now", "#/", "Now", " ", count), tab("history", "#/history", "History")];
}

function eraseRobot() {
  for (const part of byId("robot").querySelectorAll("[data-drawn]")) part.replaceChildren();
  byId("call").replaceChildren();
  past.want(null);
  drawn = {};
}

function drawPrompts(isLive) {
  const room = byId("prompts");
  const known = [...room.children];
  patch(room, prompts(model, link.now, isLive));
  const fresh = [...room.children].find((card) => !known.includes(card));
  if (fresh && !isTyping()) scrollTo(fresh);
  const unseen = model.prompts[[...room.children].findIndex(isOutOfSight)];
  patch(byId("call"), [unseen && promptCall(unseen, link.now)]);
  if (isLive) ringFor(model.prompts);
}

function drawNow(unseen, isLive) {
  const isLed = isRecovering(model);
  const isTold = (item) => !(isLed && item.kind === "crash");
  const brokenOff = unseen.filter((item) => !isTold(item));
  patch(byId("news"), [
    isLed && recovery(model, brokenOff, link.caller.role === "full", isLive),
    news.reader.problem !== "" && isLive && h("p.problem", {}, `Failures and missed prompts are not shown: ${news.reader.problem}.`),
    newsCard(unseen.filter(isTold), news.reader.data?.has_more),
  ]);
  drawRuns(isLive);
  patch(byId("queue"), [queue(model, isLive, !isLed)]);
  patch(byId("recent"), [recentRuns(model)]);
  patch(byId("status"), [floorPlan(model), ...status(model, link)]);
  drawLibrary();
}

/** A tree grows and folds with each step. Its room only grows, so the buttons below it can settle. */
function drawRuns(isLive) {
  const room = byId("runs");
  patch(room, [runs(model, link.now, isLive, lastRun(isLive))]);
  const underWay = [...room.querySelectorAll(".run:has(> .controls)")];
  const cards = underWay.map((card) => [card.dataset.key, card.lastChild.open]);
  const shape = JSON.stringify([cards, room.offsetWidth]);
  room.style.minHeight = cards.length && shape === drawn.runs ? `${room.offsetHeight}px` : "";
  drawn.runs = shape;
}

/** The card of the run that ended last, while no other is under way. */
function lastRun(isLive) {
  const [last] = model.view && !model.view.under_way.length ? model.view.recent : [];
  past.want(last ? `/view/runs/${last.run_id}` : null);
  if (!last) return null;
  const data = past.data?.behind ? null : past.data;
  const rest = data ? [...nextSteps(data, model, isLive), ...results(data, ROWS_OF_THE_LAST_RUN, () => null)] : [];
  return run({ ...(data?.card ?? last), rows: [] }, model, link.now, isLive, [...rest, h("p.remark", {}, runLink(last.run_id, "Open the whole run"))]);
}

function drawHistory(choices) {
  past.want(historyPath(choices));
  drawFilters(choices, model.library, past.data);
  patch(byId("history"), historyPage(choices, past));
}

function drawRecord(runId, firstStep, isLive) {
  past.want(`/view/runs/${runId}?first_step=${firstStep}`);
  const { data, problem } = past;
  const { under_way = [], queue: waiting = [] } = model.view ?? {};
  const card = [...under_way, ...waiting].find((it) => it.run_id === runId) ?? (data && { ...data.card, rows: [] });
  patch(byId("record-head"), [
    problem ? h("p.problem", {}, `This run could not be read: ${problem}.`) : null,
    card ? run(card, model, link.now, isLive, data ? nextSteps(data, model, isLive) : []) : !problem && h("p.muted", {}, "Reading…"),
  ]);
  if (drawn.record === data && drawn.rows === shownRows) return; // It may have thousands of rows.
  patch(byId("record"), data ? record(data, shownRows) : []);
  Object.assign(drawn, { record: data, rows: shownRows });
}

/** A form holds what someone has typed, so it is drawn anew only if its workflow's entry has changed. */
function drawLibrary() {
  const { library: workflows, places, status } = model;
  const hindrances = JSON.stringify([status.stopped, status.alarms]);
  if (hindrances !== drawn.hindrances) byId("library").querySelector(".refusal")?.replaceChildren(); // It may be over.
  drawn.hindrances = hindrances;
  if (!workflows || (workflows === drawn.workflows && places === drawn.places)) return;
  const room = byId("library");
  const rows = () => [...room.querySelectorAll(":scope > ul > li")];
  const keys = workflows.map((workflow) => JSON.stringify([workflow, places]));
  if (String(keys) !== String(drawn.keys)) {
    const [old, focused, form] = [rows(), document.activeElement, room.querySelector("form")];
    room.replaceChildren(...library(model, commands));
    rows().forEach((row, at) => row.replaceWith(old[drawn.keys?.indexOf(keys[at])] ?? row));
    focused?.focus({ preventScroll: true });
    if (form && !form.isConnected) commands.tell(CHANGED, true);
  }
  Object.assign(drawn, { workflows, places, keys });
}

/** Ask again for whatever an entry of the log may have changed. */
function hear(frame, isFirst) {
  model.hear(frame, isFirst);
  const shownId = past.data?.card?.run_id ?? address().runId;
  for (const { kind, payload } of frame.entries) {
    if (kind === "library") past.refresh();
    if (kind !== "event") continue;
    const { type, run_id, data } = payload;
    const mayFollowAnother = type === "run.started"; // Which then is no news, and has no offers.
    const isOfShown = run_id === shownId || (mayFollowAnother && past.data?.may_start_again);
    if (shownId ? isOfShown && type !== "capability.progress" : type === "run.finished") past.refresh();
    const closesPrompt = type === "node.answered" || (type === "node.finished" && data.node_type === "ask");
    const isSetback = type === "run.finished" && data.state !== "succeeded";
    if (closesPrompt || isSetback || (mayFollowAnother && news.items.length)) news.reader.refresh();
  }
  if (isFirst || frame.missed) [past, news.reader].forEach((reader) => reader.refresh());
}

/** A link may bring the token after `#token=`, which a browser sends to no server. */
async function takeTokenFromLink() {
  const [, given] = location.hash.match(/^#token=(.*)/) ?? [];
  if (given === undefined) return;
  history.replaceState(null, "", location.pathname);
  const token = new URLSearchParams(`token=${given.replaceAll("+", "%2B")}`).get("token");
  if (token && !(await link.offer(token))) commands.tell(OLD_LINK, true);
}

const ofThePage = {
  showMore: () => (shownRows *= 5),
  showPrompt: () => scrollTo([...byId("prompts").children].find(isOutOfSight)),
};
listen({ ...commands.actions, ...ofThePage }, () => commands.tell(IGNORED, true));
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  link.signIn(byId("token").value.trim());
  event.target.reset();
});
addEventListener("hashchange", () => {
  takeTokenFromLink();
  shownRows = ROWS_AT_FIRST;
  draw();
  scrollTo(null);
});

takeTokenFromLink();
link.follow(hear);
model.keepUp();
setInterval(draw, FRAME_MS);
// A tab that is out of sight has slow timers.
addEventListener("storage", draw);
document.addEventListener("visibilitychange", draw);
draw();
