"""Draws a recorded run with MuJoCo's renderer, adds captions, and saves the frames as a GIF."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from roboarc.contracts.events import TraceRecord
from roboarc.contracts.text import clip
from roboarc.export.scene import PATH_COLOR, Scene, Shape, Vector
from roboarc.export.video.timeline import Moment, Timeline
from roboarc.view.words import Tone

FRAME_MS = 100
LAST_FRAME_MS = 2000
MOST_FRAMES = 200  # A longer run is played faster.

LINE_HEIGHT = 22
STEP_LINES = 3
BAR_COLOR = (22, 25, 32)
TEXT_COLOR = (235, 237, 240)
LABEL_COLOR = (25, 50, 90)
TONE_COLORS = {
    Tone.ACTIVE: (110, 180, 255),
    Tone.GOOD: (110, 215, 130),
    Tone.HELD: (255, 200, 80),
    Tone.WARNING: (255, 200, 80),
    Tone.BAD: (255, 115, 105),
    Tone.ALARM: (255, 115, 105),
}
FONT = ImageFont.load_default(15)

WIDTH, HEIGHT = 720, 450
FIELD_OF_VIEW_DEG = 30
# A motion on the spot is watched from the front, and a wide one from the side and above.
SPANS_M = (1.5, 3.0)
AZIMUTHS_DEG = (152, 105)
ELEVATIONS_DEG = (-14, -30)
MARGIN_M = 0.3

Array = NDArray[np.float64]

_WORLD_XML = f"""
<mujoco>
  <visual>
    <global offwidth="{WIDTH}" offheight="{HEIGHT}" fovy="{FIELD_OF_VIEW_DEG}"/>
    <headlight ambient="0.52 0.52 0.52" diffuse="0.34 0.34 0.34" specular="0 0 0"/>
    <quality shadowsize="4096"/>
  </visual>
  <asset>
    <texture type="skybox" builtin="flat" rgb1="0.2 0.23 0.29" rgb2="0.2 0.23 0.29" width="8"/>
  </asset>
  <worldbody>
    <light name="sun" type="directional" dir="-0.35 0.2 -1" diffuse="0.26 0.26 0.26"
           specular="0.1 0.1 0.1"/>
  </worldbody>
</mujoco>
"""


def start_opengl() -> None:
    """Raise if OpenGL does not work, which is better known before a run than after it."""
    mujoco.GLContext(WIDTH, HEIGHT).free()


def write_gif(records: Sequence[TraceRecord], path: Path) -> None:
    timeline = Timeline(records)
    speed = max(math.ceil(timeline.duration * 1000 / FRAME_MS / MOST_FRAMES), 1)
    interval = speed * FRAME_MS / 1000
    times = [n * interval for n in range(math.ceil(timeline.duration / interval))]
    with closing(_SceneRenderer(timeline.scene, timeline.tracks)) as renderer:
        frames = [_frame(renderer, timeline, time, speed) for time in [*times, timeline.duration]]

    # With one palette for all, what stands still is stored once.
    palette = _palette(frames[:: len(frames) // 8 + 1] + frames[-1:])
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations = [FRAME_MS] * len(rest) + [LAST_FRAME_MS]
    first.save(path, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


class _SceneRenderer:
    """Draws a recorded scene, from one camera that keeps all of the motion in view."""

    def __init__(self, scene: Scene, tracks: Mapping[str, Array]) -> None:
        spec = mujoco.MjSpec.from_string(_WORLD_XML)
        self._mocap_ids: dict[str, int] = {}
        for number, (name, shapes) in enumerate(scene.bodies.items()):
            self._mocap_ids[name] = number
            body = spec.worldbody.add_body(mocap=True)
            for shape in shapes:
                _add_shape(body, shape)

        visited = np.vstack([track[:, :3] for track in tracks.values()])
        self._camera = _framing(visited)
        spec.light("sun").pos = self._camera.lookat + np.array([1.4, -0.8, 4])
        spec.stat.extent = self._camera.distance * 0.7  # How far the shadow map is spread.
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._renderer = mujoco.Renderer(self._model, HEIGHT, WIDTH)

    def close(self) -> None:
        self._renderer.close()

    def render(
        self, placements: Mapping[str, Array], paths: Iterable[Sequence[Vector]]
    ) -> NDArray[np.uint8]:
        for name, (*position, x, y, z, w) in placements.items():
            if name in self._mocap_ids:
                self._data.mocap_pos[self._mocap_ids[name]] = position
                self._data.mocap_quat[self._mocap_ids[name]] = (w, x, y, z)
        mujoco.mj_forward(self._model, self._data)
        self._renderer.update_scene(self._data, self._camera)
        for path in paths:
            for start, end in pairwise(path):
                self._draw_line(start, end)
        pixels: NDArray[np.uint8] = self._renderer.render()
        return pixels

    def project(self, point: Vector) -> tuple[float, float] | None:
        """Return the pixel at which a point appears, or None if it is behind the camera."""
        across, up, depth = _view_axes(self._camera) @ (point - self._camera.lookat)
        depth += self._camera.distance
        if depth <= 0:
            return None
        scale = HEIGHT / 2 / math.tan(math.radians(FIELD_OF_VIEW_DEG / 2)) / depth
        return WIDTH / 2 + across * scale, HEIGHT / 2 - up * scale

    def _draw_line(self, start: Vector, end: Vector) -> None:
        scene, capsule = self._renderer.scene, mujoco.mjtGeom.mjGEOM_CAPSULE
        line = scene.geoms[scene.ngeom]
        color = np.array([*PATH_COLOR, 1], np.float32)
        mujoco.mjv_initGeom(line, capsule, np.zeros(3), np.zeros(3), np.zeros(9), color)
        mujoco.mjv_connector(line, capsule, 0.018, np.array(start), np.array(end))
        scene.ngeom += 1


def _add_shape(body: mujoco.MjsBody, shape: Shape) -> None:
    x, y, z, w = shape.orientation
    radius, _, half_length = shape.half_size
    body.add_geom(
        type=getattr(mujoco.mjtGeom, f"mjGEOM_{shape.kind.upper()}"),
        size=(radius, half_length, 0) if shape.kind in ("cylinder", "capsule") else shape.half_size,
        pos=shape.position,
        quat=(w, x, y, z),
        rgba=(*shape.color, 1),
        contype=0,
        conaffinity=0,
    )


def _framing(points: Array) -> mujoco.MjvCamera:
    """Return the nearest camera that sees every point, with a margin."""
    low, high = points.min(axis=0), points.max(axis=0)
    camera = mujoco.MjvCamera()
    camera.lookat = (low + high) / 2
    span = math.dist(low[:2], high[:2])
    camera.azimuth = np.interp(span, SPANS_M, AZIMUTHS_DEG)
    camera.elevation = np.interp(span, SPANS_M, ELEVATIONS_DEG)
    across, up, depth = _view_axes(camera) @ (points - camera.lookat).T
    half_height = np.maximum((abs(across) + MARGIN_M) * HEIGHT / WIDTH, abs(up) + MARGIN_M)
    camera.distance = (half_height / math.tan(math.radians(FIELD_OF_VIEW_DEG / 2)) - depth).max()
    return camera


def _view_axes(camera: mujoco.MjvCamera) -> Array:
    """Return the camera's right, up and forward directions."""
    azimuth, elevation = math.radians(camera.azimuth), math.radians(camera.elevation)
    right = (math.sin(azimuth), -math.cos(azimuth), 0)
    level = math.cos(elevation)
    forward = (level * math.cos(azimuth), level * math.sin(azimuth), math.sin(elevation))
    return np.array([right, np.cross(right, forward), forward])


def _frame(renderer: _SceneRenderer, timeline: Timeline, time: float, speed: int) -> Image.Image:
    moment = timeline.moment(time)
    frame = Image.new("RGB", (WIDTH, HEIGHT + (1 + STEP_LINES) * LINE_HEIGHT + 12))
    frame.paste(Image.fromarray(renderer.render(timeline.placements(time), moment.paths.values())))
    draw = ImageDraw.Draw(frame)
    for name, point in timeline.scene.labels.items():
        if pixel := renderer.project(point):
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
    lines = [(clip(title, 60), moment.look), *((f"    {text}", look) for text, look in steps)]
    for number, (text, look) in enumerate(lines):
        y = HEIGHT + 8 + number * LINE_HEIGHT
        draw.text((12, y), look.short, TONE_COLORS.get(look.tone, TEXT_COLOR), FONT)
        draw.text((100, y), clip(text, 100), TEXT_COLOR, FONT)


def _palette(frames: Sequence[Image.Image]) -> Image.Image:
    sheet = Image.new("RGB", (WIDTH, frames[0].height * len(frames)))
    for number, frame in enumerate(frames):
        sheet.paste(frame, (0, number * frame.height))
    return sheet.quantize(255, Image.Quantize.MAXCOVERAGE)
