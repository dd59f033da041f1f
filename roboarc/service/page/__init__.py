"""The operator's page: the static files beside this one, which are a client like any other."""

from pathlib import Path

from quart import Response
from quart_trio import QuartTrio
from quart_trio.wrappers import TrioResponse

ENDPOINT = "page"
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # The browser then refuses any text as markup.
    "trusted-types 'none'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(POLICY),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def add_to(app: QuartTrio) -> None:
    """Add a route for each of the page's files. They are read now, so that no request opens one."""
    paths = [path for path in Path(__file__).parent.iterdir() if path.suffix in MEDIA_TYPES]
    contents = {path: path.read_bytes() for path in paths}

    async def serve(path: Path) -> Response:
        media_type = f"{MEDIA_TYPES[path.suffix]}; charset=utf-8"
        return TrioResponse(contents[path], 200, HEADERS, content_type=media_type)

    for path in paths:
        url = "/" if path.name == "index.html" else f"/page/{path.name}"
        app.add_url_rule(url, ENDPOINT, serve, defaults={"path": path})
