"""What the page may ask of the server. No other site is answered."""

import secrets
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from flask import Flask, Response, abort, request
from pydantic import BaseModel, NonNegativeInt, ValidationError

from judgecal.io.sheet_labels import annotator_id
from judgecal.io.table import as_text
from judgecal.labelling.session import LabellingSession, PageUser
from judgecal.messages import InputError

SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
ANOTHER_SHEET = (
    "Not saved: this tab shows another sheet than the one that is served here now. Reload it, or "
    "serve its sheet again."
)


class PageRequest(BaseModel):
    """A request's body. `sheet` is the id that the tab was given when it was opened."""

    sheet: str
    annotator: str
    review: bool = False
    number: NonNegativeInt | None = None
    ask: NonNegativeInt = 0
    label: str | None = None
    note: str | None = None


@dataclass
class PageSetup:
    """What a tab is told when it opens. `annotator` is offered until someone goes by that name."""

    sheet: str
    name: str
    rubrics: list[dict[str, str]]
    notices: list[str]
    annotator: str


def make_app(session: LabellingSession, setup: PageSetup, port: int) -> Flask:
    """The page and its actions."""
    app, run = _guarded(port), secrets.token_hex(8)

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("label.html")

    @app.get("/texts.css")
    def styles() -> Response:
        css = files("judgecal.report").joinpath("templates", "texts.css")
        return Response(css.read_bytes(), mimetype="text/css")

    @app.post("/setup")
    def opened() -> dict[str, Any]:
        request.get_json()
        return vars(setup) | {"run": run, "n_screens": len(session.screens)}

    @app.post("/<any(next, back, forward, show, list, save):action>")
    def act(action: str) -> tuple[dict[str, Any], int]:
        try:
            asked = PageRequest.model_validate(request.get_json())
            if asked.sheet != setup.sheet:
                return {"error": ANOTHER_SHEET}, 409
            if annotator_id(asked.annotator) == annotator_id(setup.annotator):
                setup.annotator = ""
            with session.request_lock():
                return _act(session, action, asked), 200
        except ValidationError:
            return {"error": ANOTHER_SHEET}, 400
        except InputError as error:
            return {"error": str(error)}, 400

    return app


def _act(session: LabellingSession, action: str, asked: PageRequest) -> dict[str, Any]:
    who, number = PageUser(as_text(asked.annotator), asked.review), asked.number
    if not who.name:
        raise InputError("Give your name first.")
    if number is not None and number >= len(session.screens):
        abort(404)
    if action == "save":
        if number is None or asked.ask >= len(session.screens[number].asks):
            abort(404)
        given = asked.model_dump(include={"label", "note"}, exclude_none=True)
        change = {name: as_text(text) for name, text in given.items()}
        return session.save(who, number, asked.ask, change)
    if action == "list":
        return {"screens": session.list_screens(who)}
    if action in ("back", "forward"):
        return session.step(who, number, back=action == "back")
    return session.next(who, number) if action == "next" else session.show(who, number)


def _guarded(port: int) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 1 << 20
    hosts = (f"127.0.0.1:{port}", f"localhost:{port}")

    @app.before_request
    def only_our_page() -> None:
        # Checking the host stops DNS rebinding. Another site cannot send JSON without a preflight.
        origin = request.headers.get("Origin", f"http://{request.host}")
        if request.host not in hosts or origin != f"http://{request.host}":
            abort(403)

    @app.after_request
    def guard(response: Response) -> Response:
        response.headers.update(SECURITY_HEADERS)
        return response

    return app
