// What the page knows of the host. The log says what has changed, and the routes say how it is now.

import { Refused, STALE_AFTER_S, beforeRetry, clock, describe, sleep } from "./link.js";
import { ENDS, Run, isOver } from "./run.js";

const UNFINISHED = "queued,running,pausing,paused,canceling";
const RECENT_RUNS = 8;
const EVENTS_AT_ONCE = 2000;
const SENSES_EVERY_MS = 1000;
const TURN_MS = 50;

export class Model {
  #link;
  #logId;
  #heardAt; // The host's time of its last frame.
  #due = new Map(); // The topics to ask about again, each with the time since when.
  #asking = null; // The topic that is being asked about, and its time.
  #failures = new Map(); // Why the last request for a topic failed.
  #statusesHeard = 0;
  #isLatched; // By something that should outlast the host's process.
  #gone; // What a host that has since restarted was guarding.

  constructor(link) {
    this.#link = link;
    this.forget();
  }

  /** Go back to knowing nothing. */
  forget() {
    this.profile = null;
    this.library = null;
    this.places = [];
    this.titles = new Map(); // Of the capabilities, by id.
    this.status = null; // The host's verdict and alarms.
    this.senses = { senses: {}, interlocks: [] };
    this.prompts = [];
    this.recent = [];
    this.runs = new Map(); // The unfinished ones, and the recent ones that ended while we watched.
    this.losses = new Map(); // What a restarted host no longer knows, until someone acknowledges it.
    this.#logId = this.#gone = null;
    this.#isLatched = false;
  }

  /** The link's health, or worse if a request is overdue while the log still comes. */
  get health() {
    const { health } = this.#link;
    if (!["live", "catching up"].includes(health)) return health;
    const late = this.#awaited.filter(([, since]) => clock() - since > STALE_AFTER_S);
    if (late.some(([topic]) => this.#failures.has(topic))) return "STALE";
    return late.length ? "catching up" : health;
  }

  /** Why it is stale. */
  get trouble() {
    return this.#link.trouble || [...this.#failures.values()][0] || "the host is silent";
  }

  get unfinished() {
    return [...this.runs.values()].filter((run) => !isOver(run.status));
  }

  get knowsEveryRun() {
    return !this.#awaited.some(([topic]) => topic === "runs");
  }

  get #awaited() {
    return this.#asking ? [...this.#due, this.#asking] : [...this.#due];
  }

  hear(frame, isFirst) {
    if (this.#logId && frame.log_id !== this.#logId) this.#restart();
    this.#logId = frame.log_id;
    this.#heardAt = frame.now;
    if (isFirst || frame.missed) {
      // Anything may have happened, so nothing is live until all has been asked again.
      this.#due = new Map(Object.keys(this.#topics).map((topic) => [topic, -Infinity]));
      this.#failures.clear();
      for (const run of this.unfinished) run.behind = true;
    }
    for (const { kind, payload } of frame.entries) {
      if (kind === "event") this.#hearEvent(payload);
      if (kind === "latch" || kind === "resume") this.#refresh("latch");
      if (kind === "status") {
        this.status = payload;
        this.#statusesHeard += 1;
      }
    }
  }

  /** One request at a time: a browser has six connections, and a stop must find one free. */
  async keepUp() {
    setInterval(() => this.#refresh("senses"), SENSES_EVERY_MS);
    const isConnected = () => ["live", "catching up"].includes(this.#link.health);
    for (;;) {
      await sleep(TURN_MS);
      if (this.unfinished.some((run) => run.behind)) this.#refresh("events");
      for (const topic of [...this.#due.keys()]) if (isConnected()) await this.#ask(topic);
    }
  }

  #refresh(topic, since = clock()) {
    this.#due.set(topic, Math.min(since, this.#due.get(topic) ?? since));
  }

  async #ask(topic) {
    const since = this.#due.get(topic);
    this.#due.delete(topic);
    this.#asking = [topic, since];
    try {
      await this.#topics[topic]();
      this.#failures.delete(topic);
    } catch (error) {
      this.#failures.set(topic, describe(error));
      this.#refresh(topic, since);
      await beforeRetry(error);
    }
    this.#asking = null;
  }

  #topics = {
    status: async () => {
      const heard = this.#statusesHeard;
      const status = await this.#link.get("/status");
      if (heard === this.#statusesHeard) this.status = status; // Else the log has overtaken it.
      if (this.#gone) await this.#noteLosses();
    },
    prompts: async () => {
      this.prompts = await this.#link.get("/prompts");
    },
    runs: async () => {
      const { runs } = await this.#link.get(`/runs?state=${UNFINISHED}&limit=1000`);
      const begunFirst = (a, b) => (a.state === "queued") - (b.state === "queued");
      runs.reverse().sort(begunFirst).forEach((run) => this.#track(run.run_id));
      this.recent = (await this.#link.get(`/runs?state=${ENDS}&limit=${RECENT_RUNS}`)).runs;
      this.#forgetOldRuns();
    },
    events: async () => {
      const behind = this.unfinished.find((run) => run.behind);
      if (behind) await this.#catchUp(behind);
    },
    senses: async () => {
      this.senses = await this.#link.get("/senses");
    },
    latch: async () => {
      const { causes } = await this.#link.get("/latch");
      this.#isLatched = causes.some(({ cause }) => cause !== "process");
    },
    places: async () => {
      this.places = Object.keys((await this.#link.get("/layout")).floor_plan.places);
    },
    titles: async () => {
      this.titles = new Map((await this.#link.get("/capabilities")).map((it) => [it.id, it.title]));
    },
    library: async () => {
      this.library = (await this.#link.get("/workflows")).workflows;
    },
    profile: async () => {
      this.profile = await this.#link.get("/profile");
    },
  };

  #track(id) {
    if (!this.runs.has(id)) this.runs.set(id, new Run(id));
    return this.runs.get(id);
  }

  #hearEvent(event) {
    this.#track(event.run_id).hear(event);
    if (event.type === "node.answered" || event.data.node_type === "ask") this.#refresh("prompts");
    if (event.type === "run.finished") this.#refresh("runs");
  }

  async #catchUp(run) {
    try {
      const query = `after_seq=${run.seq}&limit=${EVENTS_AT_ONCE}`;
      const events = await this.#link.get(`/runs/${run.id}/events?${query}`);
      run.catchUp(events, events.length === EVENTS_AT_ONCE);
      if (isOver(run.status)) this.#refresh("runs");
    } catch (error) {
      if (!(error instanceof Refused && error.status === 404)) throw error;
      this.runs.delete(run.id);
      if (!run.ifLost) return; // It ended, and was cleared, on a host that saw its end.
      const text = `The host restarted, and does not know “${run.name}”. ${run.ifLost}`;
      this.losses.set(run.id, { headline: "Run LOST", text });
    }
  }

  #forgetOldRuns() {
    const over = [...this.runs.values()].filter((run) => isOver(run.status));
    over.sort((a, b) => b.status.finishedAt - a.status.finishedAt);
    over.slice(RECENT_RUNS).forEach((run) => this.runs.delete(run.id));
  }

  /** The new host has the old one's runs only if it has its store, and then not every event. */
  #restart() {
    for (const { id, name, begun, ifLost } of this.unfinished) {
      const fate = begun ? "Its end was not seen, so the robot may still be moving." : "It will not run.";
      this.runs.set(id, Object.assign(new Run(id, name), { ifLost: ifLost ?? fate }));
    }
    this.prompts = [];
    if (!this.status) return;
    const { alarms, standstill } = this.status;
    this.#gone ??= { alarms, wasHeld: this.#isLatched || standstill !== null, at: this.#heardAt };
  }

  async #noteLosses() {
    const { alarms, wasHeld, at } = this.#gone;
    const memory = await this.#link.get("/idempotency");
    this.#gone = null;
    // A host that remembers further back than the old one's end has its store, and has lost nothing.
    if (this.#link.now - memory.seconds < at - STALE_AFTER_S) return;
    const name = (alarm) => alarm.release ?? alarm.id;
    const kept = this.status.alarms.map(name);
    for (const alarm of alarms.filter((each) => !kept.includes(name(each)))) {
      const text = `The host restarted, and no longer has this alarm: ${alarm.text}`;
      this.losses.set(name(alarm), { headline: "Alarm LOST", text });
    }
    if (wasHeld && !this.status.stopped && !this.status.standstill) {
      const text = "The host restarted, and no longer keeps the robot still.";
      this.losses.set("stop-all", { headline: "Stop LOST", text });
    }
  }
}
