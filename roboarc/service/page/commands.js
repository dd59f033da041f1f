// What the person asks of the host, and what became of it.

import { Refused, describe, sleep } from "./link.js";

const STOP_ANSWER_MS = 1500;
const STOP_RETRY_MS = 250;
const NOTE_MS = 6000;
const QUERY_CHARS = 2000; // Longer inputs, such as a table, go in the body.

export class Commands {
  note = null; // The last word on a request, for a few seconds.
  halts = new Map(); // By path: each stop, cancel and pause that the host has not taken yet.
  #link;
  #model;
  #noteTimer;

  constructor(link, model) {
    this.#link = link;
    this.#model = model;
  }

  /** By the `data-action` of a button. Each takes that button's other data. */
  actions = {
    stop: () => this.#deliver("Stop", "/stop"),
    cancel: ({ run, name }) => this.#deliver("Cancel", `/runs/${run}/cancel`, name),
    pause: ({ run, name }) => this.#deliver("Pause", `/runs/${run}/pause`, name),
    giveUp: ({ path }) => {
      this.halts.delete(path);
      this.tell("Given up. What was already sent may still arrive.");
    },
    continue: ({ run, seen }) => this.#send("Continue", `/runs/${run}/continue?seen=${seen}`),
    resume: ({ seen }) => this.#send("Resume", `/resume?seen=${seen}`),
    release: ({ name }) => {
      return this.#send("Release", `/resources/${encodeURIComponent(name)}/release?seen=${this.#model.status.ts}`);
    },
    answer: async ({ prompt, choice }) => {
      const isTaken = await this.#send("Answer", `/prompts/${prompt}/answer`, { answer: choice });
      if (isTaken && this.#link.caller) this.tell(`Answered “${choice}”.`);
    },
    acknowledge: ({ loss }) => this.#model.losses.delete(loss),
    signOut: () => this.#link.signIn(""),
  };

  /** Drop all that tells of the host. What should halt the robot is still sent. */
  forget() {
    this.note = null;
    for (const halt of this.halts.values()) Object.assign(halt, { runName: null, problem: "" });
  }

  /** As a mission, so that it waits for its turn. The same `key` never starts a second run. */
  async start(workflow, inputs, key) {
    const query = new URLSearchParams({ workflow: workflow.id, queue: true });
    if (this.#model.status) query.set("seen", this.#model.status.ts);
    const isLong = JSON.stringify(inputs).length > QUERY_CHARS;
    if (isLong) query.set("inputs", "body");
    for (const [name, value] of isLong ? [] : Object.entries(inputs)) {
      query.set(`input.${name}`, typeof value === "string" ? value : JSON.stringify(value));
    }
    const headers = { "Idempotency-Key": key };
    const body = isLong ? { inputs } : undefined;
    const { state } = await this.#link.call("POST", `/runs?${query}`, { headers, body });
    if (this.#link.caller) this.tell(`${state === "queued" ? "Queued" : "Started"} “${workflow.name}”.`);
  }

  /** The items that the host reads from a CSV file, for a list. `content` is in base64. */
  readTable(name, spec, content) {
    return this.#link.call("POST", "/tables", { body: { name, spec, content } });
  }

  tell(text, isBad = false) {
    this.note = { text, isBad };
    clearTimeout(this.#noteTimer);
    this.#noteTimer = setTimeout(() => (this.note = null), NOTE_MS);
  }

  async #send(what, path, body) {
    try {
      return await this.#link.call("POST", path, { body });
    } catch (error) {
      const silence = `${what}: no answer. The host may or may not have acted on it.`;
      const text = error instanceof Refused ? `${what} refused: ${error.message}` : silence;
      if (this.#link.caller) this.tell(text, true);
    }
  }

  /** Send until the host takes it or the person gives up. Asking twice does no harm. */
  async #deliver(what, path, runName) {
    // Each press is sent at once, and takes over from the one before.
    const halt = { what, runName, problem: this.halts.get(path)?.problem ?? "" };
    const isWanted = () => this.halts.get(path) === halt;
    this.halts.set(path, halt);
    setTimeout(() => (halt.problem ||= describe(null)), STOP_ANSWER_MS);
    while (isWanted()) {
      try {
        await this.#link.call("POST", path);
      } catch (error) {
        halt.problem = describe(error);
        await sleep(STOP_RETRY_MS);
        continue;
      }
      // Else the host's own status is about to say so.
      const isNews = halt.problem || this.#model.health !== "live";
      if (isNews) this.tell(`The ${what.toLowerCase()} has reached the host.`);
      if (isWanted()) this.halts.delete(path);
    }
  }
}
