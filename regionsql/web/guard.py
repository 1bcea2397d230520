"""Who may call the server: only a page that it served, to someone who knows the printed address."""

import base64
import hashlib
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# A bookmark holds the token of an earlier run. The page keeps the current one, where only this
# origin can read it, so this script can take the bookmark's search to the current address.
_RESUME = (
    "const t=localStorage.getItem('token');"
    "if(t&&!location.pathname.startsWith('/'+t+'/'))location.replace('/'+t+'/'+location.hash)"
)
_RESUME_HASH = base64.b64encode(hashlib.sha256(_RESUME.encode()).digest()).decode()
_REFUSAL = "Open the address that regionsql serve printed."
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self' 'sha256-{_RESUME_HASH}'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Guard:
    """The token is the first part of every path. A cookie would also go to other users' ports."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app, self._token = app, token.encode()
        self._hosts = {
            f"{name}{suffix}"
            for name in ("127.0.0.1", "localhost")
            for suffix in {f":{port}", "" if port == 80 else f":{port}"}
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                # A page from the cache would outlive its token.
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host")
        if host not in self._hosts or headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse(_REFUSAL, 403)
        if not secrets.compare_digest(scope["path"].lstrip("/").partition("/")[0].encode(), self._token):
            resume = f"<script>{_RESUME}</script>" if headers.get("sec-fetch-site") == "none" else ""
            return HTMLResponse(f"<!doctype html><title>regionsql</title><p>{_REFUSAL}</p>{resume}", 403)
        return None
