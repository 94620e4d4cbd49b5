"""The page's server. It listens on loopback, and answers no other site."""

import socket
import threading
import webbrowser
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from judgecal.io import losses
from judgecal.io.claims import claim
from judgecal.io.journal import journal_of
from judgecal.io.read import read_table
from judgecal.io.table import as_text
from judgecal.labelling.session import Session
from judgecal.messages import InputError
from judgecal.runner.rubrics import RubricSource, read_rubric

if TYPE_CHECKING:
    from flask import Flask
    from werkzeug.serving import BaseWSGIServer

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class LabelPage:
    """A running page. Labels go to the file `labels`, which `audit` reads."""

    url: str
    labels: Path
    _server: "BaseWSGIServer" = field(repr=False)

    def stop(self) -> None:
        """Stop serving. Every label is on disk already."""
        self._server.shutdown()
        self._server.server_close()


def label(
    sheet: str | PathLike[str],
    *,
    output: str | PathLike[str] | None = None,
    rubric: RubricSource | None = None,
    annotator: str | None = None,
    port: int = 0,
    browser: bool = True,
) -> LabelPage:
    """Serve the labelling page in the background, until `stop()` is called.

    Args:
        sheet: A sheet from `sample`, with texts.
        output: The journal of labels. By default `sheet.csv` gives `sheet.labels.jsonl`.
        rubric: The rubric to show.
        annotator: The name to offer. The page asks if there is none.
        port: The port on 127.0.0.1. By default, any that is free.
        browser: Open the page in a browser.

    Returns:
        A `LabelPage`, with the page's `url` and the path of its `labels`.

    Example:
        >>> outputs = pd.DataFrame({"task": [1, 2], "output": ["4", "5"], "verdict": "pass"})
        >>> _ = judgecal.sample(outputs, budget=2, output="sheet.csv")
        >>> page = judgecal.label("sheet.csv", browser=False)
        >>> page.stop()
        >>> page.labels.name
        'sheet.labels.jsonl'
    """
    from werkzeug.serving import WSGIRequestHandler, make_server

    class Quiet(WSGIRequestHandler):
        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            pass

    journal = Path(output) if output else journal_of(sheet)
    claim(journal, losses.to_journal, inputs=[sheet, rubric], remedy="Name another with `output`.")
    if journal.suffix != ".jsonl":
        raise InputError(f"The labels are written as JSON Lines. End {journal} in .jsonl.")
    session = Session(read_table(sheet, "sheet"), journal)
    setup = {
        "rubric": read_rubric(rubric).instructions(session.outcome) if rubric else "",
        "choices": list(session.outcome.keys.items()),
        "allowed": session.outcome.allowed,
        "annotator": annotator or "",
    }
    try:
        listening = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another `port`."
        ) from None
    with listening:
        port = listening.getsockname()[1]
        app = _app(session, setup, port)
        server = make_server(
            "127.0.0.1", port, app, threaded=True, request_handler=Quiet, fd=listening.fileno()
        )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    page = LabelPage(f"http://127.0.0.1:{port}/", journal, server)
    if browser:
        threading.Thread(target=webbrowser.open, args=[page.url], daemon=True).start()
    return page


def _app(session: Session, setup: dict[str, Any], port: int) -> "Flask":
    from flask import Flask, Response, abort, request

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
        response.headers.update(HEADERS)
        return response

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("label.html")

    @app.post("/<any(setup, next, label, undo):action>")
    def act(action: str) -> tuple[dict[str, Any], int]:
        body = request.get_json()
        if action == "setup":
            return setup, 200
        fields = body if isinstance(body, dict) else {}
        who, key, label, note = (
            as_text(fields.get(name)) for name in ("annotator", "key", "label", "note")
        )
        try:
            if not who:
                raise InputError("Give your name first.")
            if action == "label":
                return session.label(who, key, label, note), 200
            return (session.undo if action == "undo" else session.next)(who), 200
        except InputError as error:
            return {"error": str(error)}, 400

    return app
