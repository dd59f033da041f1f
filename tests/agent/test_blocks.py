import pytest

from roboarc.agent.cues import MAX_LINE_BYTES, blocks_of_file
from roboarc.errors import RoboArcError

ADA, BOB = b'{"t":"sense","face":"Ada"}', b'{"t":"sense","face":"Bob"}'


async def read(path, content=None):
    if content is not None:
        path.write_bytes(content)
    reports = []
    async with blocks_of_file(str(path), reports.append) as blocks:
        return [block.face async for block in blocks], reports


async def test_a_bom_crlf_blank_lines_and_unknown_types_change_nothing(tmp_path):
    content = b"\xef\xbb\xbf" + ADA + b'\r\n\r\n{"t":"future","face":7}\r\n' + BOB
    assert await read(tmp_path / "feed", content) == (["Ada", "Bob"], [])


async def test_a_broken_line_is_named_and_skipped(tmp_path):
    faces, [report] = await read(tmp_path / "feed", b"\n".join([ADA, ADA[:9], BOB]))
    assert faces == ["Ada", "Bob"]
    assert "feed, line 2: skipped" in report


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read it: No such file"),
        (b"some,other,file\n" * 50, "is not a runtime feed"),
        (b"x" * (MAX_LINE_BYTES + 1), "a line is longer than"),
    ],
    ids=["missing", "other", "endless"],
)
async def test_what_is_no_feed_is_refused(tmp_path, content, message):
    with pytest.raises(RoboArcError, match=message):
        await read(tmp_path / "feed", content)
