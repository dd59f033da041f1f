// What the page knows of the host. The log says what has changed, and the routes say how it is now.

import { Refused, STALE_AFTER_S, beforeRetry, clock, describe, sleep } from "./link.js";

const SENSES_EVERY_MS = 1000;
const ASK_EVERY_MS = 100;

export class Model {
  #link;
  #logId;
  #heardAt; // The host's time of its last frame.
  #due = new Map(); // The topics to ask about again, each with the time since when.
  #asking = null; // The topic that is being asked about, and its time.
  #failures = new Map(); // Why the last request for a topic failed.
  #statusesHeard = 0;
  #heard; // By run: what the log has told of it that the view may not have yet.
  #inDoubt; // The runs that were unfinished on a host that has since restarted.
  #gone; // What a host that has since restarted was guarding.

  constructor(link) {
    this.#link = link;
    this.forget();
  }

  /** Go back to knowing nothing. */
  forget() {
    this.profile = null;
    this.displayName = null;
    this.library = null;
    this.plan = { places: {}, walls: [] };
    this.places = [];
    this.pose = null; // Where the robot was last reported.
    this.causes = []; // Of the latch.
    this.status = null; // The host's verdict and alarms.
    this.senses = { senses: {}, interlocks: [] };
    this.view = null; // The prompts and the runs, in the host's words.
    this.losses = new Map(); // What a restarted host no longer knows, until someone acknowledges it.
    this.#logId = this.#gone = null;
    this.#heard = new Map();
    this.#inDoubt = new Map();
  }

  /** The link's health, or worse if a request is overdue while the log still comes. */
  get health() {
    const { health } = this.#link;
    if (!this.#link.isConnected) return health;
    const late = this.#awaited.filter(([, since]) => clock() - since > STALE_AFTER_S);
    if (late.some(([topic]) => this.#failures.has(topic))) return "STALE";
    return late.length ? "catching up" : health;
  }

  /** Why it is stale. */
  get trouble() {
    return this.#link.trouble || [...this.#failures.values()][0] || "the host is silent";
  }

  get prompts() {
    return this.view?.prompts ?? [];
  }

  /** Whether the robot is still held because its last host crashed. */
  get hasCrashed() {
    return Boolean(this.status?.stopped) && this.causes.includes("crash");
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
    }
    for (const { kind, payload } of frame.entries) {
      if (kind === "event") this.#hearEvent(payload);
      if (kind === "latch" || kind === "resume") this.#refresh("latch");
      if (kind === "telemetry" && payload.kind === "robot.pose") this.#refresh("pose");
      if (kind === "library") this.#refresh("library");
      if (kind === "status") {
        this.status = payload;
        this.#statusesHeard += 1;
      }
    }
  }

  /** One request at a time: a browser has six connections, and a stop must find one free. */
  async keepUp() {
    setInterval(() => {
      this.#refresh("senses");
      if (this.pose) this.#refresh("pose"); // A long run's telemetry is no longer in the log.
    }, SENSES_EVERY_MS);
    for (;;) {
      await sleep(ASK_EVERY_MS);
      for (const topic of [...this.#due.keys()]) if (this.#link.isConnected) await this.#ask(topic);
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
      await this.#topics[topic](since);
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
    view: async (since) => {
      const [logId, older] = [this.#logId, [...this.#heard]];
      const view = await this.#link.get("/view");
      if (logId !== this.#logId) return; // A host has restarted meanwhile, and is asked anew.
      this.view = view;
      for (const [id, news] of older) if (!view.behind && this.#heard.get(id) === news) this.#heard.delete(id);
      if (view.behind) this.#refresh("view", since);
    },
    lostRuns: () => this.#noteLostRuns(),
    senses: async () => {
      this.senses = await this.#link.get("/senses");
    },
    latch: async () => {
      const { causes } = await this.#link.get("/latch");
      this.causes = causes.map(({ cause }) => cause);
    },
    layout: async () => {
      const { floor_plan, display_name } = await this.#link.get("/layout");
      this.plan = floor_plan;
      this.places = Object.keys(floor_plan.places);
      this.displayName = display_name;
    },
    pose: async () => {
      this.pose = await this.#link.get("/view/pose");
    },
    library: async () => {
      this.library = (await this.#link.get("/workflows")).workflows;
    },
    profile: async () => {
      this.profile = await this.#link.get("/profile");
    },
  };

  /** Note which runs have yet to end. A host may die before it can be asked for its view again. */
  #hearEvent({ type, run_id, data }) {
    this.#refresh("view");
    const news = {
      "run.started": { name: data.workflow_name },
      "node.started": { begun: true },
      "run.made_way": { begun: false, isAway: true },
      "run.finished": { ended: true },
    }[type];
    if (!news) return;
    this.#heard.set(run_id, { ...this.#heard.get(run_id), ...news });
  }

  /** The runs whose end we have not heard of: those of the last view, and the log's news since. */
  #unfinished() {
    const { under_way = [], more_under_way = [], queue = [], more_queued = [] } = this.view ?? {};
    const cards = [...under_way, ...queue];
    const known = (it) => ({ name: it.name, begun: !it.in_queue, isAway: it.is_away, ended: it.finished_at !== null });
    const runs = new Map([
      ...cards.map((it) => [it.run_id, known(it)]),
      ...more_under_way.map((id) => [id, { begun: true }]),
      ...more_queued.map((id) => [id, {}]),
    ]);
    for (const [id, news] of this.#heard) runs.set(id, { ...runs.get(id), ...news });
    return [...runs].filter(([, run]) => !run.ended);
  }

  /** The new host knows the old one's runs only if it has its store. */
  async #noteLostRuns() {
    for (const [id, { name = id, begun, isAway }] of this.#inDoubt) {
      try {
        await this.#link.get(`/runs/${id}`);
      } catch (error) {
        if (!(error instanceof Refused && error.status === 404)) throw error;
        const waited = isAway ? "It had made way, and will not go on." : "It will not run.";
        const fate = begun ? "Its end was not seen, so the robot may still be moving." : waited;
        this.losses.set(id, { headline: "Run LOST", text: `The host restarted, and does not know “${name}”. ${fate}` });
      }
      this.#inDoubt.delete(id);
    }
  }

  #restart() {
    this.#inDoubt = new Map([...this.#inDoubt, ...this.#unfinished()]);
    this.#heard = new Map();
    this.view = null;
    if (!this.status) return;
    const { alarms, standstill } = this.status;
    const isLatched = this.causes.some((cause) => cause !== "process"); // It should outlast a process.
    this.#gone ??= { alarms, wasHeld: isLatched || standstill !== null, at: this.#heardAt };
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
