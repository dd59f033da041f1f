// Folds a run's events into its state and its tree.

export const ENDS = ["succeeded", "failed", "canceled", "timed_out"];

export const isOver = (status) => ENDS.includes(status.state);
export const isActive = (status) => !["pending", "unseen", ...ENDS].includes(status.state);
export const isUnconfirmed = (status) => status.error?.details?.stop_confirmed === false;
export const seconds = (stamp) => Date.parse(stamp) / 1000;

const pending = () => ({ state: "pending", started: {}, progress: {}, output: {} });

export class Run {
  status = pending();
  root = null;
  seq = 0; // Of the last event applied.
  behind = true; // The host may have events that we lack.
  begun = false; // It has left the queue.
  ifLost = null; // If its host has restarted: what it means if the new one does not know it.
  #newest = 0;
  #nodes = new Map();

  constructor(id, name = id) {
    this.id = id;
    this.name = name;
  }

  /** The leaves that are at work. */
  get steps() {
    return [...this.#nodes.values()].filter((node) => !node.children.length && isActive(node.status));
  }

  /** A live event. One that comes out of turn is left for `catchUp`. */
  hear(event) {
    this.#newest = Math.max(this.#newest, event.seq);
    if (event.seq === this.seq + 1) this.#apply(event);
    if (event.seq > this.seq) this.behind = true;
    else if (event.seq === 1) this.behind = false;
  }

  catchUp(events, thereAreMore) {
    for (const event of events) if (event.seq === this.seq + 1) this.#apply(event);
    this.behind = thereAreMore || this.seq < this.#newest;
  }

  #apply({ seq, type, node_id, occurred_at, data }) {
    const at = seconds(occurred_at);
    const node = this.#nodes.get(node_id);
    this.seq = seq;
    if (type === "run.started") {
      this.name = data.workflow_name;
      this.root = this.#plant(data.workflow.workflow, "", "");
      this.status = { ...pending(), state: data.state, startedAt: at, started: data };
    } else if (type === "node.started" && node) {
      if (node.status.state !== "pending") reset(node); // A loop has come round.
      node.status = { ...pending(), state: "running", startedAt: at, started: data };
      this.status.caveat = data.caveat ?? this.status.caveat;
    } else if (node || node_id === null) {
      update((node ?? this).status, type.split(".")[1], at, data);
    }
    if (type === "run.finished") {
      // After a crash, a run has an end and its steps have none.
      for (const { status } of this.#nodes.values()) if (isActive(status)) status.state = "unseen";
    }
    this.begun ||= this.status.state === "running";
  }

  #plant(spec, scope, role) {
    const id = scope + spec.id;
    const below = (child, itsRole = "") => (child ? [this.#plant(child, scope, itsRole)] : []);
    const node = { id, spec, role, status: pending() };
    this.#nodes.set(id, node);
    node.children = [
      ...(spec.children ?? []).flatMap((child) => below(child)),
      ...below(spec.child),
      ...["then", "else", "cleanup"].flatMap((slot) => below(spec[slot], slot)),
      ...(spec.type === "call" ? [this.#plant(spec.workflow.workflow, `${id}/`, "")] : []),
    ];
    return node;
  }
}

function reset(node) {
  node.status = pending();
  node.children.forEach(reset);
}

function update(status, what, at, data) {
  if (what === "progress") {
    Object.assign(status.progress, data);
  } else if (what === "answered") {
    status.output = data;
  } else if (what === "cancel_requested") {
    Object.assign(status, { state: "canceling", cancelAt: at, cancelReason: data.reason });
  } else if (["admitted", "pausing", "paused", "continued"].includes(what)) {
    Object.assign(status, { state: data.state, pauseReason: data.reason, cancelAt: undefined });
  } else if (what === "finished") {
    const { state, error, output } = data;
    Object.assign(status, { state, error, output: output ?? {}, finishedAt: at });
  }
}
