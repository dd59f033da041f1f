"""Routes about what is sensed, and what holds the robot because of it."""

from roboarc.contracts.announcements import LatchState
from roboarc.contracts.senses import PostedReadings, SensesTaken, SenseView
from roboarc.host import Host
from roboarc.senses.monitor import view_of
from roboarc.service.routing import Route, RouteRequest


def sense_routes(host: Host) -> list[Route]:
    def read(request: RouteRequest) -> SenseView:
        return view_of(host.senses, host.interlocks, host.senses.senses)

    def report(request: RouteRequest) -> SensesTaken:
        host.senses.report(request.body)
        return SensesTaken(list(request.body))

    def latch(request: RouteRequest) -> LatchState:
        return LatchState(host.arbiter.stopped, host.arbiter.latched.causes)

    return [
        Route("GET", "/senses", read, "Each sense's reading, and each interlock", SenseView),
        Route(
            "POST",
            "/senses",
            report,
            "Report readings by name; null or a bad one makes a sense unknown",
            SensesTaken,
            body=PostedReadings,
        ),
        Route("GET", "/latch", latch, "What has set the stop-all latch, and why", LatchState),
    ]
