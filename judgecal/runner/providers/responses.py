"""Responses are read as plain JSON, so a live call and a line of a batch take the same path."""

import json
from abc import ABC, abstractmethod
from dataclasses import replace

from judgecal.messages import quoted
from judgecal.runner.providers.base import (
    CallError,
    Reply,
    StopError,
    TransientError,
    Usage,
    failed,
)
from judgecal.runner.providers.connection import Connection, Json

MALFORMED = (LookupError, TypeError, AttributeError, ValueError, OverflowError)


class ResponseReader(ABC):
    """Turns a response into a reply. Each protocol says where its text and its usage are."""

    connection: Connection

    @abstractmethod
    def read(self, body: Json) -> Reply:
        """The reply in a response."""

    @abstractmethod
    def usage(self, body: Json) -> Usage:
        """What a response says that it used."""

    def reply_to(self, body: Json) -> Reply:
        """Read a 200's body. A gateway may put an error there, or something else altogether."""
        usage = self.usage_in(body)
        try:
            return replace(self._reply_in(body), usage=usage)
        except TransientError as error:
            error.usage = usage
            raise
        except CallError as error:
            if usage is None:
                raise
            return replace(failed(error), usage=usage)

    def _reply_in(self, body: Json) -> Reply:
        if body.get("error"):
            code = body["error"].get("code") if isinstance(body["error"], dict) else None
            raise self.connection.failure(
                code if isinstance(code, int) else 502, json.dumps(body), {}
            )
        try:
            return self.read(body)
        except MALFORMED:
            said = quoted(json.dumps(body))
            raise TransientError(f"the reply holds no message: {said}") from None

    def usage_in(self, body: Json) -> Usage | None:
        """The usage, or `None` if it is missing or malformed."""
        try:
            return self.usage(body)
        except MALFORMED:
            return None

    def batch_reply(self, status: int, body: Json) -> Reply:
        """One line of a batch's results. A failure there concerns that call alone."""
        try:
            if status != 200:
                raise self.connection.failure(status, json.dumps(body), {})
            return self.reply_to(body)
        except (TransientError, CallError, StopError) as error:
            return replace(failed(error), usage=self.usage_in(body))
