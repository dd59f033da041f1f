"""Routes that list what runs ask of a person, and take the answers."""

from roboarc.contracts.events import Answer, Answered, Prompt
from roboarc.errors import PromptClosed, UnknownPrompt
from roboarc.execution.runtime import Runtime
from roboarc.service.routing import Refusal, Route, RouteRequest


def prompt_routes(runtime: Runtime) -> list[Route]:
    def answer(request: RouteRequest) -> Answered:
        try:
            return runtime.answer(request.path["prompt_id"], request.body.answer, request.who)
        except UnknownPrompt as error:
            raise Refusal(404, str(error)) from None
        except PromptClosed as error:
            raise Refusal(409, str(error)) from None

    return [
        Route(
            "GET",
            "/prompts",
            lambda _: runtime.prompts(),
            "The questions that wait for a person, oldest first",
            list[Prompt],
        ),
        Route(
            "POST",
            "/prompts/<prompt_id>/answer",
            answer,
            "Answer a prompt with one of its choices. The first valid answer wins",
            Answered,
            body=Answer,
            for_operators=True,
            refusals=(404, 409),
        ),
    ]
