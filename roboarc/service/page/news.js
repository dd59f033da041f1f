// What happened while nobody may have been looking. It stays until someone at this device has seen it.

import { h } from "./dom.js";
import { Reader } from "./reader.js";
import { runLink } from "./runs_view.js";
import { clock } from "./words.js";

const STORAGE_KEY = "roboarc-news";
const FIRST_LOOK_BACK_S = 24 * 3600;
const KEPT_IDS = 200;

export class News {
  reader;
  #ofPrompts = new Map(); // A host that restarts forgets these.

  constructor(link) {
    this.reader = new Reader(link);
  }

  forget() {
    this.reader.want(null);
    this.#ofPrompts.clear();
  }

  /** Call it before each drawing, with the host's time. */
  follow(now, prompts) {
    const { since, asked } = stored();
    // A mark in the future is from a clock that was wrong, and would hide all.
    if (since === null || since > now + 60) store({ since: Math.max(now - FIRST_LOOK_BACK_S, 0) });
    const fresh = prompts.map(({ id }) => id).filter((id) => !asked.includes(id));
    if (fresh.length) store({ asked: [...asked, ...fresh].slice(-KEPT_IDS) });
    this.reader.want(`/view/news?since=${stored().since}`);
    for (const item of this.reader.data?.items ?? []) if (item.id !== item.run_id) this.#ofPrompts.set(item.id, item);
    for (const id of [...this.#ofPrompts.keys()].slice(0, -KEPT_IDS)) this.#ofPrompts.delete(id);
  }

  /** What has not been seen, the latest first. */
  get items() {
    const { since, asked, seen } = stored();
    const ofRuns = (this.reader.data?.items ?? []).filter((item) => item.id === item.run_id);
    return [...ofRuns, ...this.#ofPrompts.values()]
      .filter(({ id, kind, at }) => at >= since && !seen.includes(id) && (kind !== "closed" || asked.includes(id)))
      .sort((a, b) => b.at - a.at);
  }

  /** Note that these have been seen, or with `isSeen` false that they have not after all. */
  mark(ids, isSeen = true) {
    const others = stored().seen.filter((id) => !ids.includes(id));
    store({ seen: (isSeen ? [...others, ...ids] : others).slice(-KEPT_IDS) });
  }

  dismiss(ids) {
    this.mark(ids);
    if (this.reader.data && !this.items.length) store({ since: this.reader.data.now });
  }
}

// It holds only ids and a time, and every tab shares it.
const stored = () => ({ since: null, asked: [], seen: [], ...JSON.parse(localStorage.getItem(STORAGE_KEY)) });
const store = (change) => localStorage.setItem(STORAGE_KEY, JSON.stringify({ ...stored(), ...change }));

export function newsCard(items, hasMore) {
  const ids = items.map(({ id }) => id).join(" ");
  return items.length > 0 && h(
    "section.card.news",
    { "aria-label": "Since you last looked" },
    h("div.title", {}, h("h2", {}, "Since you last looked"), h("button", { "data-action": "seen", "data-ids": ids }, "Seen")),
    h("ul.rows", {}, items.map((item) => h("li", { "data-key": item.id }, newsItem(item)))),
    hasMore && h("p.muted", {}, "History has more."),
  );
}

export function newsItem({ kind, at, run_id, headline, text }) {
  const isOfARun = ["setback", "crash"].includes(kind);
  return [
    h(`h3${kind === "closed" ? "" : ".bad"}`, {}, headline),
    h("p", {}, text, " ", h("span.muted", {}, clock(at))),
    isOfARun && runLink(run_id, "See what to do"),
  ];
}
