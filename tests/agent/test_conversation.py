import json
import socket
import sys

import pytest
import trio

from roboarc.agent import conversation as conversation_module
from roboarc.agent.cognition import BLOCK_TYPES, CognitionFeed
from roboarc.agent.conversation import (
    MAX_CALLS_PER_ROUND,
    MAX_ROUNDS,
    REMEMBERED_TURNS,
    Conversation,
)
from roboarc.agent.endpoint import Endpoint
from roboarc.agent.tools import EXPRESSIONS, Toolbox, expression_tools
from roboarc.errors import RoboArcError
from roboarc.export.outlet import Outlet
from tests.agent.scripted import KEY, call, raw_call, reply
from tests.helpers.support import eventually


class Agent:
    def __init__(self, url, path):
        self.url, self.path, self.reports = url, path, []

    async def take_turns(self, count=1, timeout_s=60):
        async def turns():
            for number in range(count):
                yield [f"cue {number}"]

        with self.path.open("wb") as file:
            feed = CognitionFeed(Outlet(file.fileno()), BLOCK_TYPES, self.reports.append)
            async with Endpoint(self.url, "some-model", KEY, timeout_s) as endpoint:
                tools = Toolbox(expression_tools(feed))
                await Conversation(endpoint, tools, feed, self.reports.append).take_turns(turns())
        return self.blocks()

    def blocks(self):
        return [json.loads(line) for line in self.path.read_bytes().splitlines()]


@pytest.fixture
def agent(model, tmp_path):
    return Agent(model.url, tmp_path / "feed")


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(conversation_module, "MAX_PAUSE_S", 0)


async def test_a_turn_is_its_calls_in_order_and_then_one_thinking(agent, model):
    model.script = [
        reply(call("apply_pose", emoji="🤔"), call("speak", text="Grüß dich"), content="Hm."),
        reply(call("harmonics", text="la"), call("apply_pose", emoji="🦆")),
        reply(content="Done."),
    ]
    blocks = await agent.take_turns()
    assert [list(block.items())[2:] for block in blocks] == [
        [("emoji", "🤔"), ("pose", EXPRESSIONS["🤔"])],
        [("text", "Grüß dich")],
        [("text", "la")],
        [("emoji", "🦆"), ("pose", None)],
        [
            ("cues", ["cue 0"]),
            (
                "text",
                'Hm. apply_pose({"emoji": "🤔"}) speak({"text": "Grüß dich"})\n'
                'harmonics({"text": "la"}) apply_pose({"emoji": "🦆"})\nDone.',
            ),
        ],
    ]
    assert {tuple(block)[:2] for block in blocks} == {("t", "ts")}
    compact = [json.dumps(each, ensure_ascii=False, separators=(",", ":")) for each in blocks]
    assert agent.path.read_text().splitlines() == compact
    assert model.requests[0]["model"] == "some-model"
    assert set(model.authorizations) == {f"Bearer {KEY}"}


async def test_a_message_is_out_before_the_turn_ends_and_an_interrupted_turn_still_ends(
    agent, model
):
    def hang(request):
        model.freeze()
        model.awake.wait()
        return reply()

    model.script, model.otherwise = [reply(call("speak", text="Hi"))], hang
    async with trio.open_nursery() as nursery:
        nursery.start_soon(agent.take_turns)
        await eventually(lambda: len(model.requests) == 2)
        assert [block["t"] for block in agent.blocks()] == ["message"]
        nursery.cancel_scope.cancel()
    assert [block["t"] for block in agent.blocks()] == ["message", "thinking"]


async def test_rounds_and_calls_are_bounded(agent, model):
    model.otherwise = lambda request: reply(*[call("speak", text="again")] * 20)
    *messages, thinking = await agent.take_turns()
    assert (len(model.requests), thinking["t"]) == (MAX_ROUNDS, "thinking")
    assert len(messages) == MAX_ROUNDS * MAX_CALLS_PER_ROUND


async def test_history_is_bounded(agent, model):
    await agent.take_turns(10)
    asked = [each["content"] for each in model.requests[-1]["messages"] if each["role"] == "user"]
    assert asked == [f"Just now:\n- cue {number}" for number in range(9 - REMEMBERED_TURNS, 10)]


async def test_history_that_the_endpoint_refuses_is_forgotten(agent, model, no_pauses):
    model.script = [reply(content="one"), (400, {"error": "context too long"})]
    await agent.take_turns(3)
    assert [len(request["messages"]) for request in model.requests] == [2, 4, 2]


@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        (call("speek", text="Hi"), "there is no tool 'speek'. Did you mean 'speak'?"),
        (call("forge", code="import os"), "there is no tool 'forge'"),
        (raw_call("speak", '{"text": "Hi'), "malformed arguments"),
        (raw_call("speak", "[" * 5000), "malformed arguments"),
        (raw_call("speak", ""), "missing required field `text`"),
        (call("speak", text=7), "Expected `str`, got `int`"),
        (call("speak", text="Hi", volume=11), "unknown field `volume`"),
    ],
)
async def test_a_bad_call_is_reported_and_explained_to_the_model(agent, model, mistake, told):
    model.script = [reply(mistake, raw_call("speak", {"text": "Still here"}))]
    assert [block["t"] for block in await agent.take_turns()] == ["message", "thinking"]
    assert told in agent.reports[0]
    assert told in model.tool_answers()[0]["error"]
    shown = model.requests[-1]["messages"][2]["tool_calls"]
    assert [type(json.loads(each["function"]["arguments"])) for each in shown] == [dict, dict]


@pytest.mark.parametrize(
    ("answer", "report"),
    [
        ((429, {"error": "slow down"}), "HTTP 429"),
        ((503, b"<html>\n busy</html>"), "HTTP 503: <html> busy</html>"),
        ((200, {"choices": []}), "sent no chat completion"),
        ((200, b"\xff not JSON"), "sent no chat completion"),
        ((200, b" " * 2**21), "sent more than"),
    ],
    ids=["429", "503", "empty", "garbage", "huge"],
)
async def test_a_failed_request_is_reported_and_survived(agent, model, no_pauses, answer, report):
    model.script = [answer, reply(content="Back.")]
    assert [block["text"] for block in await agent.take_turns(2)] == ["", "Back."]
    [reported] = agent.reports
    assert report in reported


async def test_a_silent_endpoint_times_out(agent, model, no_pauses):
    model.freeze()
    assert len(await agent.take_turns(2, timeout_s=0.05)) == 2
    assert agent.reports == ["the model endpoint did not answer within 0.05 s"] * 2


async def test_an_absent_endpoint_is_reported(tmp_path, no_pauses):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        agent = Agent(f"127.0.0.1:{held.getsockname()[1]}/v1/", tmp_path / "feed")
        await agent.take_turns()
    assert "could not be reached" in agent.reports[0]


async def test_the_endpoint_is_left_alone_for_as_long_as_it_asks(agent, model, mock_clock):
    model.script = [(429, {}, {"Retry-After": 20})]
    mock_clock.rate = 1
    async with trio.open_nursery() as nursery:
        nursery.start_soon(agent.take_turns, 2, 3600)
        while len(model.requests) < 2:
            mock_clock.jump(1)
            await trio.sleep(0.01)
    assert trio.current_time() >= 20


async def test_the_key_is_in_no_output_even_if_the_endpoint_repeats_it(agent, model, no_pauses):
    escaped = json.dumps({"error": f"bad key {KEY}"}).replace("/", "\\/").encode()
    model.script = [(401, escaped), reply(call("speak", text=KEY), call(KEY), content=KEY)]
    await agent.take_turns(2)
    output = agent.path.read_text() + "".join(agent.reports)
    assert "bad key [key]" in output
    assert KEY[-10:] not in output


async def test_what_a_server_attaches_to_a_call_is_given_back_and_not_published(agent, model):
    signed = call("speak", text="Hi") | {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    model.script = [reply(signed, reasoning_content="A greeting is due.", extra_content={"a": 1})]
    await agent.take_turns(2)
    assert (agent.reports, len(model.requests)) == ([], 3)
    assert "greeting" not in agent.path.read_text()


@pytest.mark.parametrize("silence", [None, "", " \n", []])
async def test_a_silent_turn_is_remembered_in_a_form_that_servers_take(agent, model, silence):
    model.script = [reply(content=silence)]
    assert [block["text"] for block in await agent.take_turns(2)] == ["", ""]
    assert (agent.reports, len(model.requests[-1]["messages"])) == ([], 4)


async def test_content_may_be_a_list_of_parts(agent, model):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    parts = [thought, {"type": "text", "text": "All "}, {"type": "text", "text": "quiet."}]
    model.script = [reply(content=parts)]
    assert [block["text"] for block in await agent.take_turns()] == ["All quiet."]


@pytest.mark.parametrize(
    ("base", "folder"),
    [
        ("/", "/v1"),
        ("/v1/", "/v1"),
        ("/openai", "/openai/v1"),
        ("/v2/tenant/openai", "/v2/tenant/openai/v1"),
        ("/v1beta/openai/", "/v1beta/openai"),
        ("/api/paas/v4", "/api/paas/v4"),
        ("/plain/chat/completions", "/plain"),
    ],
)
async def test_v1_is_added_only_to_a_base_without_a_version(agent, model, base, folder):
    agent.url += base
    model.path = f"{folder}/chat/completions"
    await agent.take_turns()
    assert (agent.reports, len(model.requests)) == ([], 1)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_a_loopback_model_is_reached_past_any_proxy(agent, model, proxy, monkeypatch, host):
    monkeypatch.setenv("all_proxy", "socks5://127.0.0.1:1")
    agent.url = f"http://{host}:{model.port}"
    await agent.take_turns()
    assert (agent.reports, len(model.requests), proxy) == ([], 1, [])


async def test_another_model_is_reached_through_the_proxy(agent, proxy, no_pauses):
    agent.url = "http://model.invalid"
    await agent.take_turns()
    assert proxy == ["POST http://model.invalid/v1/chat/completions HTTP/1.1"]


@pytest.mark.parametrize("url", ["socks5://{}:1", "socks://{}:1", "http://{}:port"])
def test_an_unusable_proxy_is_named_without_its_password(proxy, monkeypatch, url):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("all_proxy", url.format("ada:secret@127.0.0.1"))
    with pytest.raises(RoboArcError, match="ALL_PROXY") as refusal:
        Endpoint("http://model.invalid", "", "")
    assert "secret" not in str(refusal.value)


async def test_no_model_is_named_unless_one_is_set(model, monkeypatch):
    monkeypatch.setenv("REACHY_OPENAI_URL_BASE", model.url)
    for name in ("REACHY_OPENAI_MODEL_ID", "REACHY_LLM_MODEL"):
        monkeypatch.delenv(name, raising=False)
    async with Endpoint.from_environment() as endpoint:
        await endpoint.complete([{"role": "user", "content": "Hello"}], [])
    assert "model" not in model.requests[0]
