"""A hundred readers of the whole log, and what they can tell of the mock robot's stops."""

import zlib
from collections import Counter

import msgspec

from roboarc.client.following import PAST_THE_END
from roboarc.contracts.api import LogFrame
from roboarc.contracts.events import decode_event, parse_time
from tests.bench.readers import follow

READERS = 100
STOP_MS = 150  # How long each node `drive` brakes. A node `stuck` never stops.


class Witness:
    def __init__(self):
        self.kinds, self.endings, self.faults = Counter(), {}, []
        self._seqs, self._asked, self._moving = Counter(), {}, set()

    def see(self, event):
        self.kinds[event.type] += 1
        self._seqs[event.run_id] += 1
        if event.seq != self._seqs[event.run_id]:
            self.faults.append(f"a gap or a repeat at {event}")
        node, at = (event.run_id, event.node_id), parse_time(event.occurred_at)
        if event.type == "capability.progress" and event.node_id == "drive":
            self._moving.add(node)
        elif event.type == "node.cancel_requested":
            self._asked[node] = at
        elif event.type in ("node.finished", "node.paused"):
            if event.data["state"] in ("canceled", "paused"):
                braked_s = at - self._asked[node] if node in self._moving else STOP_MS
                if braked_s < STOP_MS / 1000 - 0.002 or event.node_id == "stuck":
                    self.faults.append(f"a false stop at {event}")
            self._moving.discard(node)
        elif event.type == "run.finished":
            self.endings[event.run_id] = event.data["state"]


def read_the_log(pipe, url):
    """Until the host is gone. Then it sends what the first reader witnessed."""
    decode, witness = msgspec.json.Decoder(LogFrame).decode, Witness()
    sums, positions, sum_at = [0] * READERS, [None] * READERS, {}
    for number, text in follow(url, f"/events?after={PAST_THE_END}", READERS):
        frame = decode(text)
        if positions[number] is None and positions.count(None) == 1:
            pipe.send("all are reading")
        expected = (positions[number] or frame.position) + 1
        if [entry.position for entry in frame.entries] != list(range(expected, frame.position + 1)):
            witness.faults.append(
                f"reader {number} lost or repeated entries after {expected},"
                f" and was told of {frame.missed} that it missed"
            )
        positions[number] = frame.position
        for entry in frame.entries:
            if entry.kind == "event":
                sums[number] = zlib.crc32(entry.payload, sums[number])
                if sum_at.setdefault(entry.position, sums[number]) != sums[number]:
                    witness.faults.append(f"reader {number} differs at {entry.position}")
                if number == 0:
                    witness.see(decode_event(entry.payload))
    pipe.send(witness)
