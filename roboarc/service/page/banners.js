// What nobody may miss: the state of the link, of a stop, and of what may still be moving.

import { h } from "./dom.js";

export function heading(model, link) {
  const health = link.locked ? "not signed in" : link.health;
  const [glyph, tone] = { live: ["●", "good"], STALE: ["!", "bad"] }[health] ?? ["○", "quiet"];
  return [
    h("h1", {}, model.profile?.title ?? "RoboArc"),
    h(`p.health.${tone}`, {}, h("span", { "aria-hidden": "true" }, `${glyph} `), health),
  ];
}

export function banners(model, link, commands) {
  const alarms = [...model.alarms].map(([key, { headline, text, button = "Acknowledge" }]) => {
    const acknowledge = h("button", { "data-action": "acknowledge", "data-alarm": key }, button);
    return banner(key, "alarm", headline, text, acknowledge);
  });
  if (link.locked) return alarms;
  const why = link.trouble || "the host is silent";
  const moving = model.quarantined.map((resource) => resource.name).join(", ");
  return [
    alarms,
    link.health === "STALE" &&
      banner("stale", "warning", "STALE", `What you see is old: ${why}. Reconnecting…`),
    moving !== "" &&
      banner("moving", "alarm", "Stop NOT confirmed", `${moving} may still be moving.`),
    link.health !== "STALE" && stopAll(model, link, commands),
  ];
}

function stopAll(model, link, commands) {
  if (!model.board.stopped) {
    const isSent = commands.sending.has("/stop") && !model.alarms.has("/stop");
    return isSent && banner("stop", "warning", "Stop sent", "The host has not taken it up yet.");
  }
  const causes = model.latch.map(({ by, reason }) => (reason ? `${by} (${reason})` : by));
  const why = `By ${[...new Set(causes)].join(", and ")}.`;
  const mayResume = link.caller?.role === "full";
  const until = `Nothing starts until ${mayResume ? "it is resumed" : "a supervisor resumes it"}.`;
  const resume = mayResume && h("button", { "data-action": "resume" }, "Resume");
  const atWork = model.unfinished.some((run) => run.begun || run.behind);
  if (atWork || !model.upToDate) {
    return banner("stop", "warning", "Stop requested", `It is not confirmed yet. ${why}`);
  }
  if (model.inDoubt) {
    const text = `The robot may still be moving. ${why} ${until}`;
    return banner("stop", "alarm", "Stop NOT confirmed", text, resume);
  }
  const say = (tone, headline, news = "") => banner("stop", tone, headline, `${news} ${why} ${until}`, resume);
  if (model.board.resources.some(({ owner }) => owner)) return say("warning", "Stop requested");
  if (model.quarantined.length) return say("warning", "Stop-all in force");
  if (model.caveats.length) return say("warning", "Stopped: reported", model.caveats[0]);
  return say("held", "Stopped: confirmed", "All that RoboArc started is at rest.");
}

function banner(key, tone, headline, text, button) {
  const words = h("p", {}, h("strong", {}, headline), " ", h("span", {}, text));
  return h(`div.banner.${tone}`, { "data-key": key }, words, button);
}
