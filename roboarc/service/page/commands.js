// What the person asks of the host, and what became of it.

import { h } from "./dom.js";
import { Refused, describe, sleep } from "./link.js";

const STOP_ANSWER_MS = 1500;
const STOP_RETRY_MS = 250;
const NOTE_MS = 6000;
const QUERY_CHARS = 2000; // Longer inputs, such as a table, go in the body.
const DOWNLOAD_MS = 120_000;
const NO_ANSWER = "No answer: it may or may not have started. Pressing again does not start it twice.";
const ENDS = ["succeeded", "failed", "canceled", "timed_out"];

export class Commands {
  note = null; // The last word on a request, for a few seconds.
  halts = new Map(); // By path: each stop, cancel and pause that the host has not taken yet.
  #link;
  #model;
  #news;
  #noteTimer;
  #keys = new Map(); // By request: the key of each start that has had no answer yet.

  constructor(link, model, news) {
    this.#link = link;
    this.#model = model;
    this.#news = news;
  }

  /** By the `data-action` of a button. Each takes that button's other data. */
  actions = {
    stop: () => this.#deliver("Stop", "/stop"),
    cancel: ({ run, name }) => {
      this.#news.mark(this.#model.prompts.filter(({ run_id }) => run_id === run).map(({ id }) => id));
      return this.#deliver("Cancel", `/runs/${run}/cancel`, name);
    },
    pause: ({ run, name }) => this.#deliver("Pause", `/runs/${run}/pause`, name),
    giveUp: ({ path }) => {
      this.halts.delete(path);
      this.tell("Given up. What was already sent may still arrive.");
    },
    continue: ({ run, seen }) => this.#send("Continue", `/runs/${run}/continue?seen=${seen}`),
    continueQueue: async ({ runs, seen }) => {
      for (const run of runs.split(" ")) if (!(await this.actions.continue({ run, seen }))) return;
    },
    resubmit: async ({ run, name, seen, remaining, unfinished }) => {
      const query = { remaining: remaining !== undefined, ...(unfinished && { unfinished }) };
      const problem = await this.#startOnce(name, `/runs/${run}/resubmit`, query, undefined, seen);
      if (problem) return this.#link.caller && this.tell(problem, true);
      // The offer is shown until the run is read again, and a second tap must not find it.
      for (const offer of document.querySelectorAll(".offer")) offer.open = false;
      this.#news.mark([run]);
      location.hash = "#/";
    },
    download: (data) => this.#download(data),
    seen: ({ ids }) => this.#news.dismiss(ids.split(" ")),
    resume: ({ seen }) => this.#send("Resume", `/resume?seen=${seen}`),
    release: ({ name }) => {
      return this.#send("Release", `/resources/${encodeURIComponent(name)}/release?seen=${this.#model.status.ts}`);
    },
    answer: async ({ prompt, choice }) => {
      this.#news.mark([prompt]); // One's own answer is no news, and the log may outrun the reply.
      const isTaken = await this.#send("Answer", `/prompts/${prompt}/answer`, { answer: choice });
      if (!isTaken) this.#news.mark([prompt], false);
      if (isTaken && this.#link.caller) this.tell(`Answered “${choice}”.`);
    },
    acknowledge: ({ loss }) => this.#model.losses.delete(loss),
    signOut: () => this.#link.signIn(""),
  };

  /** Drop all that tells of the host. What should halt the robot is still sent. */
  forget() {
    this.note = null;
    this.#keys.clear();
    for (const halt of this.halts.values()) Object.assign(halt, { runName: null, problem: "" });
  }

  /** Start a workflow of the library, to wait for its turn. Return why it has not started, or "". */
  start(workflow, inputs) {
    const isLong = JSON.stringify(inputs).length > QUERY_CHARS;
    const query = { workflow: workflow.id, ...(isLong && { inputs: "body" }) };
    for (const [name, value] of isLong ? [] : Object.entries(inputs)) {
      query[`input.${name}`] = typeof value === "string" ? value : JSON.stringify(value);
    }
    return this.#startOnce(workflow.name, "/runs", query, isLong ? { inputs } : undefined, this.#model.status.ts);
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

  /** A request that is made again before it has had an answer has the same key, and so one run. */
  async #startOnce(name, path, query, body, seen) {
    const request = JSON.stringify([path, query, body]);
    if (!this.#keys.has(request)) this.#keys.set(request, randomKey());
    const headers = { "Idempotency-Key": this.#keys.get(request) };
    try {
      const { state } = await this.#link.call("POST", `${path}?${new URLSearchParams({ ...query, seen })}`, { headers, body });
      this.#keys.delete(request);
      if (this.#link.caller) this.tell(ENDS.includes(state) ? `“${name}” has been run. History has its end.` : `Accepted “${name}”.`);
      return "";
    } catch (error) {
      if (error.status === 410) this.#keys.delete(request); // Its run is long gone, so a new press is a new run.
      return error instanceof Refused ? `Not started: ${error.message}` : NO_ANSWER;
    }
  }

  /** A plain link could not carry the token. */
  async #download({ run, output, file }) {
    try {
      const path = `/view/runs/${run}/table.csv?${new URLSearchParams({ output })}`;
      const table = await this.#link.call("GET", path, { asFile: true, signal: AbortSignal.timeout(DOWNLOAD_MS) });
      const href = URL.createObjectURL(table);
      h("a", { href, download: file }).click();
      setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
    } catch (error) {
      if (this.#link.caller) this.tell(`Not downloaded: ${describe(error)}.`, true);
    }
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

// `crypto.randomUUID` is missing from a page that came over plain HTTP.
const randomKey = () => `page-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
