// Gets a person's attention: a prompt makes a sound, and the screen stays awake.

import { clock } from "./link.js";

const REMIND_EVERY_S = 20;
const NOTES_HZ = [880, 1175, 880];
const NOTE_S = 0.22;

const audio = new AudioContext();
let rung = { ids: [], at: -Infinity };
let lock = null;

/** A browser lets a page make no sound until someone has touched it. */
export const isMute = () => audio.state !== "running";

/** Ring for a prompt that is new, and now and then while any is open. Call it with each drawing. */
export function ringFor(prompts) {
  const ids = prompts.map(({ id }) => id);
  const isDue = ids.some((id) => !rung.ids.includes(id)) || clock() - rung.at > REMIND_EVERY_S;
  if (!ids.length || !isDue || isMute()) return;
  rung = { ids, at: clock() };
  NOTES_HZ.forEach((frequency, at) => {
    const [note, volume] = [new OscillatorNode(audio, { frequency }), new GainNode(audio)];
    const start = audio.currentTime + at * NOTE_S;
    volume.gain.setValueAtTime(0.5, start).exponentialRampToValueAtTime(0.01, start + 2 * NOTE_S);
    note.connect(volume).connect(audio.destination);
    note.start(start);
    note.stop(start + 2 * NOTE_S);
  });
  navigator.vibrate?.(300);
}

/** A browser has this only over HTTPS and on localhost, and ends it whenever the page is hidden. */
async function keepAwake() {
  if (document.hidden || (lock && !lock.released)) return;
  lock = {}; // Asked for.
  lock = await navigator.wakeLock?.request("screen").catch(() => null);
}

for (const gesture of ["pointerup", "keydown"]) {
  addEventListener(gesture, () => (audio.resume(), keepAwake()), { capture: true });
}
document.addEventListener("visibilitychange", keepAwake);
keepAwake();
