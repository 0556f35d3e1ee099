"""Who may use the page."""

import hashlib
import secrets
from pathlib import Path

from flask import Flask, Response, abort, g, render_template, request
from flask.typing import ResponseReturnValue

from edge.atomic import write_atomically

_LEAST_TOKEN_LENGTH = 20
_MACHINE_ID = Path("/etc/machine-id")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def page_token(rig_file: Path, renew: bool = False) -> str:
    """It is kept beside the rig file, so that a printed QR code goes on working."""
    path = rig_file.with_name(f".{rig_file.name}.token")
    is_usable = not renew and path.exists() and len(path.read_text().strip()) >= _LEAST_TOKEN_LENGTH
    if not is_usable:
        write_atomically(path, secrets.token_urlsafe(18).encode(), durable=True, mode=0o640)
    return path.read_text().strip()


def robot_id(folder: Path) -> str:
    """Every robot's hotspot has the same address, so a phone keeps what waits for each under this."""
    machine = _MACHINE_ID.read_bytes() if _MACHINE_ID.exists() else b""
    return hashlib.sha256(machine + bytes(folder.resolve())).hexdigest()[:16]


def page_link(host: str, port: int, token: str) -> str:
    is_ipv6 = ":" in host
    address = f"[{host}]" if is_ipv6 else host
    return f"http://{address}:{port}/?token={token}"


def guard(app: Flask, rig_file: Path) -> None:
    """The token is read for each request, so a new one shuts out the old at once."""

    @app.before_request
    def check() -> ResponseReturnValue | None:
        g.token = page_token(rig_file)
        if _is_allowed(g.token):
            return None
        if request.endpoint == "index":
            return render_template("old_link.html"), 403
        abort(403, "this link no longer works; scan the robot's newest QR code")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        if request.endpoint == "index" and response.status_code == 200:
            response.set_cookie(*_cookie(g.token), httponly=True, samesite="Strict", path="/static")
        return response


def _is_allowed(token: str) -> bool:
    """A browser adds cookies to other sites' requests too, so the cookie opens only the page's own scripts."""
    cookie_name, cookie_value = _cookie(token)
    if request.endpoint == "static" and _matches(request.cookies.get(cookie_name), cookie_value):
        return True
    given = request.headers.get("X-Token")
    if not given and request.method in ("GET", "HEAD"):  # a link or a picture can set no header
        given = request.args.get("token")
    from_this_page = request.origin in (None, request.host_url.rstrip("/"))
    return _matches(given, token) and from_this_page


def _cookie(token: str) -> tuple[str, str]:
    """Its name and value."""
    digest = hashlib.sha256(token.encode()).hexdigest()
    return f"orchard-{digest[:8]}", digest[8:]


def _matches(given: str | None, wanted: str) -> bool:
    return secrets.compare_digest((given or "").encode(), wanted.encode())
