// What the page knows of the host. The log says what has changed, and the routes say how it is now.

import { Refused, sleep } from "./link.js";
import { ENDS, Run, isOver, isUnconfirmed, seconds } from "./run.js";

const UNFINISHED = "queued,running,pausing,paused,canceling";
const RECENT_RUNS = 8;
const EVENTS_AT_ONCE = 2000;
const SENSES_EVERY_MS = 1000;
const TURN_MS = 50;

// An unconfirmed end that names resources has quarantined them, which has a banner of its own.
const isUnguarded = (end) => isUnconfirmed(end) && !end.error.details.resources?.length;

export class Model {
  profile = null;
  library = null;
  places = [];
  caveats = []; // What is not known of the robot's stops.
  titles = new Map(); // Of the capabilities, by id.
  board = { stopped: false, resources: [] };
  latch = [];
  inDoubt = false; // A run was not seen to stop in this stop-all, and no quarantine says so.
  senses = { senses: {}, interlocks: [] };
  prompts = [];
  recent = [];
  runs = new Map(); // The unfinished ones, and the recent ones that ended while we watched.
  alarms = new Map(); // Each stays until someone acknowledges it.
  #link;
  #logId = null;
  #old = new Set(); // The topics to ask about again.
  #asking = null;
  #hasLostARun = false; // Since the last resume.
  #guarded = []; // What was in quarantine on a host that has gone.

  constructor(link) {
    this.#link = link;
  }

  get unfinished() {
    return [...this.runs.values()].filter((run) => !isOver(run.status));
  }

  get quarantined() {
    return this.board.resources.filter((resource) => resource.quarantine);
  }

  /** Whether the runs and the resources are as the host has them now. */
  get upToDate() {
    const awaited = (topic) => this.#old.has(topic) || this.#asking === topic;
    return this.#link.health === "live" && !["runs", "board"].some(awaited);
  }

  hear(frame, isFirst) {
    if (this.#logId && frame.log_id !== this.#logId) this.#restart();
    this.#logId = frame.log_id;
    if (isFirst || frame.missed) {
      this.refresh(...Object.keys(this.#topics));
      for (const run of this.unfinished) run.behind = true;
    }
    for (const { kind, payload } of frame.entries) {
      if (kind === "event") this.#hearEvent(payload);
      else if (["resources", "latch", "resume"].includes(kind)) this.refresh("board");
      if (kind === "resume") this.#hasLostARun = false;
    }
  }

  refresh(...topics) {
    topics.forEach((topic) => this.#old.add(topic));
  }

  /** One request at a time: a browser has six connections, and a stop must find one free. */
  async keepUp() {
    setInterval(() => this.refresh("senses"), SENSES_EVERY_MS);
    for (;;) {
      await sleep(TURN_MS);
      if (!["live", "catching up"].includes(this.#link.health)) continue;
      try {
        for (const topic of [...this.#old]) {
          this.#old.delete((this.#asking = topic));
          await this.#topics[topic]();
        }
        this.#asking = null;
        const behind = this.unfinished.find((run) => run.behind);
        if (behind) await this.#catchUp(behind);
      } catch {
        if (this.#asking) this.refresh(this.#asking);
        await sleep(10 * TURN_MS);
      }
    }
  }

  #topics = {
    board: async () => {
      const board = await this.#get("/resources");
      this.latch = board.stopped ? (await this.#get("/latch")).causes : [];
      this.inDoubt = this.latch.length > 0 && (this.#hasLostARun || (await this.#anyUnconfirmed()));
      this.board = board;
      this.#checkGuarded();
    },
    prompts: async () => {
      this.prompts = await this.#get("/prompts");
    },
    runs: async () => {
      const { runs } = await this.#get(`/runs?state=${UNFINISHED}&limit=1000`);
      const begunFirst = (a, b) => (a.state === "queued") - (b.state === "queued");
      runs.reverse().sort(begunFirst).forEach((run) => this.#track(run.run_id));
      this.recent = (await this.#get(`/runs?state=${ENDS}&limit=${RECENT_RUNS}`)).runs;
      this.#forgetOldRuns();
    },
    robot: async () => {
      const layout = await this.#get("/layout");
      this.places = Object.keys(layout.floor_plan.places);
      this.caveats = layout.caveats;
      this.profile = await this.#get("/profile");
      this.titles = new Map((await this.#get("/capabilities")).map((it) => [it.id, it.title]));
      this.library = (await this.#get("/workflows")).workflows;
    },
    senses: async () => {
      this.senses = await this.#get("/senses");
    },
  };

  #get(path) {
    return this.#link.call("GET", path);
  }

  #track(id) {
    if (!this.runs.has(id)) this.runs.set(id, new Run(id));
    return this.runs.get(id);
  }

  #hearEvent(event) {
    const run = this.#track(event.run_id);
    run.hear(event);
    if (event.type === "node.answered" || event.data.node_type === "ask") this.refresh("prompts");
    if (event.type === "run.finished") this.#noteEnd(run);
  }

  async #catchUp(run) {
    try {
      const query = `after_seq=${run.seq}&limit=${EVENTS_AT_ONCE}`;
      const events = await this.#get(`/runs/${run.id}/events?${query}`);
      run.catchUp(events, events.length === EVENTS_AT_ONCE);
      if (isOver(run.status)) this.#noteEnd(run);
    } catch (error) {
      if (!(error instanceof Refused && error.status === 404)) throw error;
      this.runs.delete(run.id);
      this.#hasLostARun = true;
      this.refresh("board");
      const text = `“${run.name}”: its end was not seen: the robot may still be moving.`;
      this.alarms.set(run.id, { headline: "Stop NOT confirmed", text });
    }
  }

  async #anyUnconfirmed() {
    const { runs } = await this.#get("/runs?state=failed&limit=100");
    return runs.some((run) => isUnguarded(run) && seconds(run.finished_at) >= this.latch[0].ts - 1);
  }

  #noteEnd(run) {
    this.refresh("runs", "board");
    if (isUnguarded(run.status)) {
      const text = `“${run.name}”: the robot may still be moving. ${run.status.error.message}`;
      this.alarms.set(run.id, { headline: "Stop NOT confirmed", text });
    }
  }

  #forgetOldRuns() {
    const over = [...this.runs.values()].filter((run) => isOver(run.status));
    over.sort((a, b) => b.status.finishedAt - a.status.finishedAt);
    over.slice(RECENT_RUNS).forEach((run) => this.runs.delete(run.id));
  }

  /** The new host has the old one's runs only if it has its store, and then not every event. */
  #restart() {
    for (const run of this.unfinished) this.runs.set(run.id, new Run(run.id, run.name));
    this.#guarded = this.quarantined.map((resource) => resource.name);
    this.prompts = [];
  }

  #checkGuarded() {
    const lost = this.#guarded.filter((name) => !this.quarantined.some((it) => it.name === name));
    this.#guarded = [];
    if (lost.length) {
      const text = `The host restarted, and no longer guards ${lost.join(", ")}.`;
      this.alarms.set("restart", { headline: "Quarantine LOST", text });
    }
  }
}
