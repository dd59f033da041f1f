// Times and readings in words. The words for how a run stands come from the host.

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const spaced = (name) => name.replaceAll("_", " ");

export function reading(value) {
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (typeof value !== "number") return value;
  return String(Number(Math.abs(value) < 1 ? value.toPrecision(3) : value.toFixed(3)));
}

export function duration(seconds) {
  if (seconds < 10) return `${Math.max(seconds, 0).toFixed(1)} s`;
  return exactDuration(seconds < 3600 ? Math.floor(seconds) * 1000 : Math.floor(seconds / 60) * 60_000);
}

export function exactDuration(ms) {
  const parts = { h: Math.floor(ms / 3_600_000), min: Math.floor(ms / 60_000) % 60, s: (ms % 60_000) / 1000 };
  return Object.entries(parts).flatMap(([unit, count]) => (count ? [`${count} ${unit}`] : [])).join(" ") || "0 s";
}

/** For how long one of the host's timers has been counting, beyond its `seconds`. */
export const counted = ({ since }, now) => (since === null ? 0 : Math.max(now - since, 0));

export function clock(seconds) {
  const moment = new Date(seconds * 1000);
  const isToday = moment.toDateString() === new Date().toDateString();
  return moment.toLocaleString([], { timeStyle: "short", dateStyle: isToday ? undefined : "medium" });
}

export const timeOfDay = (seconds) => new Date(seconds * 1000).toLocaleTimeString();

/** A date of this device's calendar, as a date field has it. */
export const dayOf = (moment) => new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
