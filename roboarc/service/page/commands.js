// What the person asks of the host, and what became of it.

import { Refused, sleep } from "./link.js";

const STOP_ANSWER_MS = 1500;
const STOP_RETRY_MS = 250;
const NOTE_MS = 6000;

export class Commands {
  note = null; // The last word on a request, for a few seconds.
  sending = new Set(); // The stops that the host has not taken yet.
  #link;
  #model;
  #noteTimer;
  #retrying = new Set();

  constructor(link, model) {
    this.#link = link;
    this.#model = model;
  }

  /** By the `data-action` of a button. Each takes that button's other data. */
  actions = {
    stop: () => this.#deliver("Stop", "The robot", "/stop"),
    cancel: ({ run, name }) => this.#deliver("Cancel", `“${name}”`, `/runs/${run}/cancel`),
    pause: ({ run }) => this.#send("Pause", `/runs/${run}/pause`),
    continue: ({ run }) => this.#send("Continue", `/runs/${run}/continue`),
    resume: () => this.#send("Resume", "/resume"),
    release: ({ name }) => this.#send("Release", `/resources/${encodeURIComponent(name)}/release`),
    answer: async ({ prompt, choice }) => {
      if (await this.#send("Answer", `/prompts/${prompt}/answer`, { answer: choice })) {
        this.tell(`Answered “${choice}”.`);
      }
    },
    acknowledge: ({ alarm }) => this.#model.alarms.delete(alarm),
    signOut: () => this.#link.signIn(""),
  };

  /** As a mission, so that it waits for its turn. The same `key` never starts a second run. */
  async start(workflow, inputs, key) {
    const query = new URLSearchParams({ workflow: workflow.id, queue: true });
    for (const [name, value] of Object.entries(inputs)) {
      query.set(`input.${name}`, typeof value === "string" ? value : JSON.stringify(value));
    }
    const headers = { "Idempotency-Key": key };
    const { state } = await this.#link.call("POST", `/runs?${query}`, { headers });
    this.tell(`${state === "queued" ? "Queued" : "Started"} “${workflow.name}”.`);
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
      this.tell(error instanceof Refused ? `${what} refused: ${error.message}` : silence, true);
    }
  }

  /** Asking twice does no harm, so this tries for as long as its banner is up. */
  async #deliver(what, target, path) {
    const { alarms } = this.#model;
    const undelivered = (why, button) => {
      const text = `${target} may still be moving: ${why}`;
      alarms.set(path, { headline: `${what} NOT delivered`, text, button });
    };
    const attempt = async () => {
      try {
        await this.#link.call("POST", path);
        if (alarms.delete(path)) this.tell(`The ${what.toLowerCase()} has now reached the host.`);
        this.#model.refresh("board");
      } catch (error) {
        if (!(error instanceof Refused)) return false;
        undelivered(error.status === 401 ? "this page is not signed in." : error.message);
      }
      return true;
    };

    this.sending.add(path);
    const silence = () => undelivered("the host does not answer. Still trying.", "Give up");
    const slow = setTimeout(silence, STOP_ANSWER_MS);
    let answered = await attempt();
    clearTimeout(slow);
    this.sending.delete(path);
    if (answered) return;

    silence();
    if (this.#retrying.has(path)) return;
    this.#retrying.add(path);
    while (!answered) {
      await sleep(STOP_RETRY_MS);
      answered = !alarms.has(path) || (await attempt());
    }
    this.#retrying.delete(path);
  }
}
