"""An OpenAI-compatible endpoint that answers from a script, and is as strict as any real one."""

import json

from tests.helpers.json_server import JsonServer

KEY = "sk-test/0123456789abcdef"


def call(name, /, **arguments):
    return raw_call(name, json.dumps(arguments))


def raw_call(name, arguments):
    return {
        "id": f"id-{name}",
        "type": "function",
        "function": {"name": name, "arguments": arguments},
    }


def reply(*calls, content=None, **more):
    message = {"role": "assistant", "content": content, "tool_calls": list(calls) or None, **more}
    return 200, {"choices": [{"index": 0, "message": message}]}


def _seals(message):
    """What a server attached to a message and its calls, and wants back."""
    parts = [message, *message["tool_calls"]]
    return [(part.get("reasoning_content"), part.get("extra_content")) for part in parts]


class ScriptedEndpoint(JsonServer):
    """Each request takes the next answer of `script`, and after those, `otherwise(request)`."""

    def __init__(self):
        super().__init__()
        self.script = []
        self.otherwise = lambda request: reply()
        self.requests = []
        self.authorizations = []
        self.path = "/v1/chat/completions"
        self._seals_sent = []

    def answer(self, request, body):
        self.requests.append(body)
        self.authorizations.append(request.headers["Authorization"])
        if request.path != self.path:
            return 404, {"error": f"nothing is at {request.path}"}
        if objection := self._objection(body):
            return 400, {"error": objection}
        answer = self.script.pop(0) if self.script else self.otherwise(body)
        match answer[1]:
            case {"choices": [{"message": {"tool_calls": [_, *_]} as message}]}:
                self._seals_sent.append(_seals(message))
        return answer

    def _objection(self, body):
        if "temperature" in body:  # OpenAI's reasoning models.
            return "unsupported parameter: temperature"
        if body.get("model") == "default":
            return "the model `default` does not exist"
        for message in body["messages"]:
            if "tool_calls" in message:  # DeepSeek and Gemini.
                seals = _seals(message)
                if not any(seals == sent[: len(seals)] for sent in self._seals_sent):
                    return "reasoning_content and extra_content must be passed back"
            elif not message["content"].strip():  # Mistral.
                return "a message must have either content or tool_calls"
        return None

    def tool_answers(self):
        """What the model was told of its calls, as of its last request."""
        messages = self.requests[-1]["messages"]
        return [json.loads(each["content"]) for each in messages if each["role"] == "tool"]
