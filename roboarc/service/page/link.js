// The connection to the host: its routes, its log, and how fresh what we know is.

const API = new URL("api/v1", document.baseURI).href;
const TOKEN_KEY = "roboarc-token";
const REPLY_MS = 5000;
const RETRY_MS = 500;
export const STALE_AFTER_S = 1.5; // Three of the host's heartbeats.
const GIVE_UP_AFTER_S = 5; // On a socket that is silent, as after a change of network.
const BACKLOG_ENTRIES = 1000;
const CLOCK_DRIFT = 1e-3;
const CLOCK_STEP_MS = 100;

/** The host answered with an error. After any other error, it may or may not have acted. */
export class Refused extends Error {
  constructor({ status, headers }, detail) {
    const problems = detail.issues?.filter((issue) => issue.severity === "error") ?? detail;
    super(Array.isArray(problems) ? problems.map((it) => it.message ?? it.msg).join(" ") : detail);
    this.status = status;
    this.retryAfterMs = 1000 * Number(headers.get("Retry-After"));
  }
}

export class Link {
  token = storedToken();
  caller = null; // What the host says of our token. Until it has taken it, nothing may be shown.
  locked = false; // Someone has to sign in.
  isRefused = false; // The host does not take this token.
  trouble = "";
  #frame = null;
  #skew = 0; // Our clock minus the host's, as the quickest frame has shown it.
  #hangUp = () => {};
  #onSignOut;

  constructor(onSignOut) {
    this.#onSignOut = onSignOut;
  }

  /** For every tab. An empty token signs out. */
  signIn(token) {
    if (token) localStorage.setItem(TOKEN_KEY, token);
    else localStorage.removeItem(TOKEN_KEY);
    this.isRefused = false;
    this.adoptToken();
  }

  /** Sign in with a link's token. Return false, and keep the one that we have, if the host refuses it. */
  async offer(token) {
    const had = this.token;
    while (had && had === this.token) {
      try {
        await this.call("GET", "/access", { token });
        break;
      } catch (error) {
        if (error.status === 401) return false;
        await beforeRetry(error);
      }
    }
    if (had === this.token) this.signIn(token);
    return true;
  }

  /** Take up the token that the tabs share, if it has changed. This needs no word from the host. */
  adoptToken() {
    if (storedToken() === this.token) return;
    this.token = storedToken();
    this.caller = this.#frame = null;
    this.isRefused = false;
    this.trouble = "";
    this.#hangUp();
    if (this.token) return;
    this.locked = true;
    this.#onSignOut();
  }

  get health() {
    if (this.trouble || (this.#frame && this.#age > STALE_AFTER_S)) return "STALE";
    if (!this.#frame) return "connecting";
    return this.#frame.newest - this.#frame.position > BACKLOG_ENTRIES ? "catching up" : "live";
  }

  get isConnected() {
    return ["live", "catching up"].includes(this.health);
  }

  /** The host's Unix time. It stands still while stale, as every timer on the page then must. */
  get now() {
    return this.#frame ? this.#frame.now + (this.health === "STALE" ? 0 : this.#age) : 0;
  }

  get #age() {
    return clock() - this.#skew - this.#frame.now;
  }

  /** The reply's JSON, or with `asFile` its bytes. */
  async call(method, path, { body, headers, token, signal, asFile } = {}) {
    this.adoptToken();
    token ??= this.token;
    const bearer = token && { Authorization: `Bearer ${encoded(token)}` };
    const reply = await fetch(API + path, {
      method,
      headers: { "RoboArc-Client": "page", ...bearer, ...headers },
      body: JSON.stringify(body),
      signal: signal ?? AbortSignal.timeout(REPLY_MS),
    });
    if (!reply.ok) throw new Refused(reply, (await reply.json()).detail);
    return asFile ? reply.blob() : reply.json();
  }

  /** A GET whose reply is dropped if the token has changed meanwhile. */
  async get(path, signal) {
    const { token } = this;
    const isStillOurs = () => {
      if (token !== this.token) throw new Error("the token has changed");
    };
    return this.call("GET", path, { signal }).finally(isStillOurs);
  }

  /** Follow the log from now on, for ever. `onFrame` is told which frame opens a connection. */
  async follow(onFrame) {
    for (;;) {
      const { token } = this;
      let failure = null;
      try {
        // A browser does not say why a WebSocket was refused, so a plain request goes first.
        if (!this.isRefused) {
          this.caller = await this.get("/access");
          this.locked = false;
          await this.#read(onFrame);
          if (token === this.token) this.trouble = "the connection was lost";
        }
      } catch (error) {
        failure = error;
        if (token === this.token) this.trouble = describe(error);
        if (error.status === 401) {
          this.locked = this.isRefused = true;
          this.caller = null;
        }
      }
      await beforeRetry(failure);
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
        // It sat in a queue, or a clock has stepped. A new connection mends either.
        if (this.#age > STALE_AFTER_S) hangUp();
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

/** Wait before asking again, and for as long as a busy host has asked. */
export const beforeRetry = (error) => sleep(Math.max(RETRY_MS, error?.retryAfterMs || 0));

/** Why a request failed, as part of a sentence. */
export function describe(error) {
  if (!(error instanceof Refused)) return "the host does not answer";
  if (error.status === 401) return "this page is not signed in";
  return error.status === 429 ? "the host is busy" : error.message.replace(/\.$/, "");
}

let wallLead = Date.now() - performance.now();
let sleptMs = 0;

/** Seconds that never go back, and that count a tablet's sleep, which only its wall clock shows. */
export function clock() {
  const lead = Date.now() - performance.now();
  if (lead - wallLead > CLOCK_STEP_MS) sleptMs += lead - wallLead;
  wallLead = lead;
  return (performance.now() + sleptMs) / 1000;
}

const storedToken = () => localStorage.getItem(TOKEN_KEY) ?? "";

/** In the one form that is safe in a header and in a subprotocol, whatever was typed. */
function encoded(token) {
  const base64 = btoa(String.fromCharCode(...new TextEncoder().encode(token)));
  return `base64url.${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}
