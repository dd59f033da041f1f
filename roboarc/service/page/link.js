// The connection to the host: its routes, its log, and how fresh what we know is.

const API = new URL("api/v1", document.baseURI).href;
const TOKEN_KEY = "roboarc-token";
const REPLY_MS = 5000;
const RETRY_MS = 500;
const STALE_AFTER_S = 1.5; // Three of the host's heartbeats.
const GIVE_UP_AFTER_S = 5; // On a socket that is silent, as after a change of network.
const BACKLOG_ENTRIES = 1000;
const CLOCK_DRIFT = 1e-3;

/** The host answered with an error. After any other error, it may or may not have acted. */
export class Refused extends Error {
  constructor(status, detail) {
    const problems = detail.issues?.filter((issue) => issue.severity === "error") ?? detail;
    super(Array.isArray(problems) ? problems.map((it) => it.message ?? it.msg).join(" ") : detail);
    this.status = status;
  }
}

export class Link {
  token = localStorage.getItem(TOKEN_KEY) ?? "";
  caller = null; // What the host says of our token, once it has taken it.
  locked = false; // The host wants a token, or another one.
  trouble = "";
  #frame = null;
  #skew = 0; // Our clock minus the host's, as the quickest frame has shown it.
  #hangUp = () => {};

  signIn(token) {
    localStorage.setItem(TOKEN_KEY, (this.token = token));
    this.locked = false;
    this.#hangUp();
  }

  get health() {
    if (this.trouble || (this.#frame && this.#age > STALE_AFTER_S)) return "STALE";
    if (!this.#frame) return "connecting";
    return this.#frame.newest - this.#frame.position > BACKLOG_ENTRIES ? "catching up" : "live";
  }

  /** The host's Unix time. It stands still while stale, as every timer on the page then must. */
  get now() {
    return this.#frame ? this.#frame.now + (this.health === "STALE" ? 0 : this.#age) : 0;
  }

  get #age() {
    return clock() - this.#skew - this.#frame.now;
  }

  async call(method, path, { body, headers } = {}) {
    const bearer = this.token && { Authorization: `Bearer ${encoded(this.token)}` };
    const reply = await fetch(API + path, {
      method,
      headers: { "RoboArc-Client": "page", ...bearer, ...headers },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(REPLY_MS),
    });
    const content = await reply.json();
    if (!reply.ok) throw new Refused(reply.status, content.detail);
    return content;
  }

  /** Follow the log from now on, for ever. `onFrame` is told which frame opens a connection. */
  async follow(onFrame) {
    for (;;) {
      const token = this.token;
      try {
        // A browser does not say why a WebSocket was refused, so a plain request goes first.
        if (!this.locked) {
          this.caller = await this.call("GET", "/access");
          await this.#read(onFrame);
          this.trouble = "the connection was lost";
        }
      } catch (error) {
        this.locked = error.status === 401 && token === this.token;
        this.trouble = error instanceof Refused ? error.message : "the host cannot be reached";
      }
      await sleep(RETRY_MS);
    }
  }

  #read(onFrame) {
    const url = `${API.replace(/^http/, "ws")}/events?after=${Number.MAX_SAFE_INTEGER}`;
    const socket = new WebSocket(url, this.token ? ["bearer", encoded(this.token)] : []);
    return new Promise((resolve) => {
      let isFirst = true;
      let patience;
      const hangUp = () => {
        clearTimeout(patience);
        socket.onmessage = socket.onclose = null;
        socket.close();
        resolve();
      };
      patience = setTimeout(hangUp, GIVE_UP_AFTER_S * 1000);
      socket.onclose = this.#hangUp = hangUp;
      socket.onmessage = (message) => {
        clearTimeout(patience);
        patience = setTimeout(hangUp, GIVE_UP_AFTER_S * 1000);
        const frame = JSON.parse(message.data);
        this.#heard(frame, isFirst);
        onFrame(frame, isFirst);
        isFirst = false;
      };
    });
  }

  /** Date a frame by when it left the host, so that one that sat in a queue counts as old. */
  #heard(frame, isFirst) {
    const skew = clock() - frame.now;
    const passed = isFirst ? -1 : frame.now - this.#frame.now; // Below 0 if its clock was set back.
    this.#skew = passed < 0 ? skew : Math.min(skew, this.#skew + passed * CLOCK_DRIFT);
    this.#frame = frame;
    this.trouble = "";
  }
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Not `performance.now()`, which stands still while a tablet sleeps.
const clock = () => Date.now() / 1000;

/** In the one form that is safe in a header and in a subprotocol, whatever was typed. */
function encoded(token) {
  const base64 = btoa(String.fromCharCode(...new TextEncoder().encode(token)));
  return `base64url.${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}
