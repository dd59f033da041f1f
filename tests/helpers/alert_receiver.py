"""A loopback server that takes what Apprise sends to a `json://` URL."""

from tests.helpers.json_server import JsonServer
from tests.helpers.support import require_module

SECRET = "s3cr3t-t0ken"
ALL = ["unconfirmed", "stop_all", "failed", "prompt"]


class AlertReceiver(JsonServer):
    def __init__(self):
        require_module("apprise")
        super().__init__()
        self.status = 200
        self.alerts = []

    @property
    def address(self):
        return f"json://ada:{SECRET}@127.0.0.1:{self.port}/{SECRET}"

    @property
    def titles(self):
        return [each["title"] for each in self.alerts]

    def answer(self, request, body):
        if self.status == 200:
            self.alerts.append(body)
        return self.status, {"path": request.path}
