"""An OpenAI-compatible endpoint that answers from a script."""

import json

from tests.json_server import JsonServer

KEY = "sk-test/0123456789abcdef"


def call(name, /, **arguments):
    return raw_call(name, json.dumps(arguments))


def raw_call(name, arguments):
    return {
        "id": f"id-{name}",
        "type": "function",
        "function": {"name": name, "arguments": arguments},
    }


def reply(*calls, content=None):
    message = {"role": "assistant", "content": content, "tool_calls": list(calls) or None}
    return 200, {"choices": [{"index": 0, "message": message}]}


class ScriptedEndpoint(JsonServer):
    """Each request takes the next answer of `script`, and after those, `otherwise(request)`."""

    def __init__(self):
        super().__init__()
        self.script = []
        self.otherwise = lambda request: reply()
        self.requests = []
        self.authorizations = []

    def answer(self, request, body):
        assert request.path == "/v1/chat/completions"
        self.requests.append(body)
        self.authorizations.append(request.headers["Authorization"])
        return self.script.pop(0) if self.script else self.otherwise(body)

    def tool_answers(self):
        """What the model was told of its calls, as of its last request."""
        messages = self.requests[-1]["messages"]
        return [json.loads(each["content"]) for each in messages if each["role"] == "tool"]
