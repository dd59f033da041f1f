// Keeps the reply of one route at hand. A slow one makes nothing else on the page stale.

import { Refused, beforeRetry, describe, sleep } from "./link.js";

const ASK_EVERY_MS = 100;
const REST_MS = 400;
const REPLY_MS = 60_000; // The plan for a very long run takes many seconds.

export class Reader {
  data = null;
  problem = ""; // Why the last request failed.
  #link;
  #path = null;
  #isDue = false;
  #request = null; // For the path that is wanted now.

  constructor(link) {
    this.#link = link;
    this.#keepUp();
  }

  /** Follow this path, or none. */
  want(path) {
    if (path === this.#path) return;
    this.#request?.abort();
    this.#request = null;
    this.#path = path;
    this.data = null;
    this.problem = "";
    this.refresh();
  }

  refresh() {
    this.#isDue = true;
  }

  async #keepUp() {
    for (;;) {
      await sleep(ASK_EVERY_MS);
      if (this.#isDue && this.#path && this.#link.isConnected) await this.#ask();
    }
  }

  async #ask() {
    const request = (this.#request = new AbortController());
    const patience = setTimeout(() => request.abort(), REPLY_MS);
    const isWanted = () => request === this.#request;
    this.#isDue = false;
    try {
      const data = await this.#link.get(this.#path, request.signal);
      if (!isWanted()) return;
      Object.assign(this, { data, problem: "" });
      if (data.behind) this.refresh();
      else if (this.#isDue) await sleep(REST_MS); // A busy run would have it ask without end.
    } catch (error) {
      if (!isWanted()) return;
      this.problem = describe(error);
      if (error instanceof Refused && [404, 422].includes(error.status)) return;
      this.refresh();
      await beforeRetry(error);
    } finally {
      clearTimeout(patience);
    }
  }
}
