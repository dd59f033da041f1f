"""`speech.say`, which needs neither a body nor the engine."""

from roboarc.behavior.speech import Speaker, VoiceFailed
from roboarc.contracts.results import CapabilityResult
from roboarc.robot.context import Context
from roboarc.robot.handlers import Args


async def say(speaker: Speaker, args: Args, context: Context) -> CapabilityResult:
    speaker.write(args["text"], f"{context.run_id}/{context.node_id}")
    context.report_progress(stage="published", message=args["text"])
    with context.move_on_cancel():
        try:
            await speaker.pronounce(args["text"])
        except VoiceFailed as error:
            return CapabilityResult.failure(str(error))
        return CapabilityResult.success()
    return CapabilityResult.canceled()
