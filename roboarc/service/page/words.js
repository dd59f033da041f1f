// Times and readings in words. The words for how a run stands come from the host.

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const reading = (value) => String(typeof value === "number" ? Math.round(value * 1000) / 1000 : value);

export function duration(seconds) {
  if (seconds < 10) return `${Math.max(seconds, 0).toFixed(1)} s`;
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function clock(seconds) {
  const moment = new Date(seconds * 1000);
  const isToday = moment.toDateString() === new Date().toDateString();
  return moment.toLocaleString([], { timeStyle: "short", dateStyle: isToday ? undefined : "short" });
}
