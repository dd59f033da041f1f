"""Puts the frames together, with captions that say what the run is doing."""

import math
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import mujoco
from PIL import Image, ImageDraw, ImageFont

from roboarc.contracts.text import clip
from roboarc.contracts.trace import TraceRecord
from roboarc.export.video.stage import HEIGHT, WIDTH, Stage
from roboarc.export.video.timeline import Moment, Timeline

FRAME_MS = 100
LAST_FRAME_MS = 2000
MOST_FRAMES = 200  # A longer run is played faster.

LINE_HEIGHT = 22
STEP_LINES = 3
BAR_COLOR = (22, 25, 32)
TEXT_COLOR = (235, 237, 240)
LABEL_COLOR = (25, 50, 90)
STATE_COLORS = {
    "running": (110, 180, 255),
    "canceling": (255, 200, 80),
    "succeeded": (110, 215, 130),
    "canceled": (255, 200, 80),
    "failed": (255, 115, 105),
    "timed_out": (255, 115, 105),
}
FONT = ImageFont.load_default(15)


def start_opengl() -> None:
    """Raises if nothing can be drawn, which is better known before a run than after it."""
    mujoco.GLContext(WIDTH, HEIGHT).free()


def write_gif(records: Sequence[TraceRecord], path: Path) -> None:
    timeline = Timeline(records)
    speed = max(math.ceil(timeline.duration * 1000 / FRAME_MS / MOST_FRAMES), 1)
    interval = speed * FRAME_MS / 1000
    times = [n * interval for n in range(math.ceil(timeline.duration / interval))]
    with closing(Stage(timeline.scene, timeline.tracks)) as stage:
        frames = [_frame(stage, timeline, time, speed) for time in [*times, timeline.duration]]

    # With one palette for all, what stands still is stored once.
    palette = _palette(frames[:: len(frames) // 8 + 1] + frames[-1:])
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations = [FRAME_MS] * len(rest) + [LAST_FRAME_MS]
    first.save(path, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


def _frame(stage: Stage, timeline: Timeline, time: float, speed: int) -> Image.Image:
    moment = timeline.moment(time)
    frame = Image.new("RGB", (WIDTH, HEIGHT + (1 + STEP_LINES) * LINE_HEIGHT + 12))
    frame.paste(Image.fromarray(stage.render(timeline.placements(time), moment.paths.values())))
    draw = ImageDraw.Draw(frame)
    for name, point in timeline.scene.labels.items():
        if pixel := stage.project(point):
            draw.text(pixel, name, LABEL_COLOR, FONT, anchor="mm")
    clock = f"{time:.1f} s" if speed == 1 else f"{time:.1f} s, at {speed}x"
    _draw_captions(draw, frame.height, timeline.title, clock, moment)
    return frame


def _draw_captions(
    draw: ImageDraw.ImageDraw, bottom: int, title: str, clock: str, moment: Moment
) -> None:
    draw.rectangle((0, HEIGHT, WIDTH, bottom), BAR_COLOR)
    draw.text((WIDTH - 12, HEIGHT + 8), clock, TEXT_COLOR, FONT, anchor="ra")
    steps = list(moment.steps.values())[-STEP_LINES:]
    lines = [(clip(title, 60), moment.state), *((f"    {text}", state) for text, state in steps)]
    for number, (text, state) in enumerate(lines):
        y = HEIGHT + 8 + number * LINE_HEIGHT
        draw.text((12, y), state, STATE_COLORS[state], FONT)
        draw.text((100, y), clip(text, 100), TEXT_COLOR, FONT)


def _palette(frames: Sequence[Image.Image]) -> Image.Image:
    sheet = Image.new("RGB", (WIDTH, frames[0].height * len(frames)))
    for number, frame in enumerate(frames):
        sheet.paste(frame, (0, number * frame.height))
    return sheet.quantize(255, Image.Quantize.MAXCOVERAGE)
