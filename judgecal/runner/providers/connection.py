"""JSON requests to a server, and the classification of its errors.

Each SDK's client finds the credentials and sets the protocol's headers. An error has one of three
effects:

- It is retried: 408, 409, 429, 5xx, a 402 with Retry-After, a time-out, a cut connection, or a
  reply that is not JSON.
- It leaves one row unscored: a prompt that is too long, is blocked by moderation, or has an image
  for a model that takes none, and any other rejected request.
- It stops the run: 401 to 404, 410, a redirect, no credit, or a spent daily quota.

An error may quote the request, so a run is stopped only on an error's code or the start of its
text, never on a word found anywhere in it.
"""

import asyncio
import json
import re
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

from judgecal.messages import Message, quoted
from judgecal.runner.providers.base import (
    MIN_KEY_LENGTH,
    NotFoundError,
    NotShownError,
    QueueFullError,
    RefusedError,
    RejectedError,
    ResultsGoneError,
    StopError,
    TooLongError,
    TransientError,
    keys_in,
    redact_keys,
)

BILLING_CODES = re.compile(
    r"insufficient_quota|credit_balance_exhausted|billing_not_active"
    r"|\w*spend_limit_(exceeded|reached)"
)
BILLING_TEXT = re.compile(r"(your )?credit balance is too low", re.IGNORECASE)
QUEUE_FULL = re.compile(r"enqueued token limit", re.IGNORECASE)
TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|(prompt|[Ii]nput) is too long"
    r"|maximum context length|string_above_max_length|request_too_large"
    r"|input token count.{0,20} exceeds"
)
OVER_TOKEN_RATE = re.compile(r"Request too large for")
"""A 429 for one prompt that exceeds a whole minute's quota of tokens."""
DAILY_QUOTA = re.compile(r'"quotaId": ?"\w*PerDay')
STATED_WAIT = re.compile(
    r'(?:"retryDelay": ?"|(?:try again|retry) (?:in|after) )'
    r"(?:(?P<h>\d+)h)?(?:(?P<m>\d+)m)?(?P<s>\d+(?:\.\d+)?) ?(?:s|seconds?)\b",
    re.IGNORECASE,
)
NO_IMAGES = re.compile(
    r"image input is not supported|no endpoints found that support image|at most 0 image"
    r"|image_url is only supported|not a multimodal model|does not support (image|vision)"
    r"|unknown variant .image_url",
    re.IGNORECASE,
)
BLOCKED = re.compile(
    r"invalid_prompt|content_policy|bio_policy|cyber_policy|content_filter"
    r"|flagged_input|requires moderation|input was flagged|data_inspection_failed"
)
FIX_BY_STATUS = {
    401: Message("Check the key. A server given by @URL gets one only through `key_env`."),
    402: "Add credit.",
    403: "Check that the key may use this model.",
    404: "Check the name of the model or deployment, and the URL. Only openai:'s ends in /v1.",
    410: "Check the model's name and the URL.",
}


@dataclass(frozen=True)
class ErrorResponse:
    """An error response. `text` holds no key."""

    status: int
    text: str
    headers: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def _error(self) -> Mapping[str, Any]:
        with suppress(ValueError, RecursionError):
            body = json.loads(self.text)
            body = body[0] if isinstance(body, list) and body else body  # As Gemini sends it.
            error = body.get("error", body) if isinstance(body, dict) else None
            if isinstance(error, dict | str):
                return error if isinstance(error, dict) else {"message": error}
        return {}

    @property
    def _description(self) -> str:
        return str(self._error.get("message", self.text))

    @property
    def _codes(self) -> list[str]:
        details = self._error.get("details")
        inner = details.get("error_code") if isinstance(details, dict) else None
        outer = [self._error.get(name) for name in ("code", "type", "error_code")]
        return [str(code) for code in (inner, *outer)]

    @property
    def _blamed(self) -> str:
        """The fields of the request that the error points to, or else all that it says."""
        places = re.findall(r'"loc": ?\[(.*?)\]', self.text)
        return " ".join(places) or str(self._error.get("param") or self._description)

    def to_exception(self, judge: str) -> Exception:
        """The exception that says whether to stop, to fail this call, or to retry."""
        status, wait = self.status, _retry_after(self.headers)
        message = f"{status}: {' '.join(self._description.split())[:300].rstrip('.')}"
        if any(map(BILLING_CODES.fullmatch, self._codes)) or BILLING_TEXT.match(self._description):
            return StopError(
                "{judge} answered {message}. Add credit or raise the limit.",
                judge=judge,
                message=message,
            )
        if QUEUE_FULL.match(self._description):
            return QueueFullError(
                "{judge} answered {message}. Wait for its other batches.",
                judge=judge,
                message=message,
            )
        if status == 429 and DAILY_QUOTA.search(self.text):
            return StopError(
                "{judge} has used its quota for the day ({message}). Raise it, or wait.",
                judge=judge,
                message=message,
            )
        if OVER_TOKEN_RATE.match(self._description):
            return TooLongError(message)
        if NO_IMAGES.search(message):
            return NotShownError(f"{message}. Choose a judge that takes images")
        if status == 429 and wait is None:
            wait = _stated_wait(self.text)
        if status in (408, 409, 429) or status >= 500 or (status == 402 and wait is not None):
            return TransientError(message, wait, throttled=status in (402, 429, 529))
        if status in (400, 403) and BLOCKED.search(self.text):
            return RefusedError(message)
        if status == 413 or TOO_LONG.search(self.text):
            return TooLongError(message)
        if status in FIX_BY_STATUS or 300 <= status < 400:
            fix = FIX_BY_STATUS.get(status, "Redirects are not followed: give the final URL.")
            error_class = NotFoundError if status in (404, 410) else StopError
            return error_class(
                "{judge} answered {message}. {fix}", judge=judge, message=message, fix=fix
            )
        return RejectedError(message, self._blamed)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None


def _stated_wait(text: str) -> float | None:
    """The seconds that the body of a 429 asks for, as in 'try again in 1m7.5s'."""
    stated = STATED_WAIT.search(text)
    if not stated:
        return None
    return 3600 * int(stated["h"] or 0) + 60 * int(stated["m"] or 0) + float(stated["s"])


Json = dict[str, Any]
HAS_FIXED_HEADERS = "judgecal_fixed_headers"
"""The extension that marks a request which the SDK did not build."""


@dataclass(frozen=True)
class Connection:
    """An SDK's open client. `name`, `provider` and `url` are the judge's, for messages.

    Attributes:
        http: The HTTP client under the SDK's.
        fixed_headers: The SDK's headers, if it neither signs requests nor refreshes a token.
    """

    sdk: Any
    client: Any
    key: str = field(repr=False)
    timeout: float
    name: str
    provider: str
    url: str | None
    http: Any
    fixed_headers: Mapping[str, str] | None = field(repr=False)

    async def post_call(self, endpoint: str, body: Json) -> Json:
        """`post` for a judge's calls. With `fixed_headers` it skips the SDK's slow steps."""
        import httpx2

        if self.fixed_headers is None:
            return await self.post(endpoint, body)
        request = httpx2.Request(
            "POST",
            endpoint,
            headers=self.fixed_headers,
            json=body,
            extensions={"timeout": self.client.timeout.as_dict(), HAS_FIXED_HEADERS: True},
        )
        try:
            response = await self.send(self.http.send(request))
        except (httpx2.RequestError, ssl.SSLError) as error:
            raise self._connection_error(error) from None
        if not response.is_success:
            raise self._status_error(response)
        return _parse(self._redacted_content(response))

    async def post(self, path: str, body: Json) -> Json:
        """Send JSON, and return the JSON that comes back."""
        return _parse(await self._content(self.client.post, path, body=body))

    async def get(self, path: str) -> Json:
        """Fetch a JSON object."""
        return _parse(await self._content(self.client.get, path))

    async def get_lines(self, path: str) -> list[Json]:
        """Fetch a batch's results."""
        try:
            lines = (await self._content(self.client.get, path)).splitlines()
        except NotFoundError:
            raise ResultsGoneError("the provider no longer has the batch's results") from None
        return [_parse(line) for line in lines if line.strip()]

    async def _content(self, method: Callable[..., Any], path: str, **options: Any) -> bytes:
        import httpx2

        response = await self.send(method(path, cast_to=httpx2.Response, **options))
        return self._redacted_content(response)

    def _redacted_content(self, response: Any) -> bytes:
        content: bytes = response.content
        for key in (self.key, *keys_in(response.request.headers)):
            if len(key) >= MIN_KEY_LENGTH:
                content = content.replace(key.encode(), b"[key]")
        return content

    async def pages(self, path: str, after: str) -> AsyncIterator[Json]:
        """The entries of a list, newest first. `after` is the name of its paging parameter."""
        query = "?limit=100"
        while True:
            page = await self.get(path + query)
            for entry in page["data"]:
                yield entry
            if not (page.get("has_more") and page["data"]):
                return
            query = f"?limit=100&{after}={page['data'][-1]['id']}"

    async def send(self, request: Awaitable[Any]) -> Any:
        """Await an SDK call, and turn its failures into ours."""
        try:
            async with asyncio.timeout(2 * self.timeout):  # A reply may trickle in forever.
                return await request
        except self.sdk.APIStatusError as error:
            raise self._status_error(error.response) from None
        except (self.sdk.APIConnectionError, TimeoutError) as error:
            raise self._connection_error(error.__cause__) from None

    def _status_error(self, response: Any) -> Exception:
        text = redact_keys(response.text, *keys_in(response.request.headers))
        return self.failure(response.status_code, text, response.headers)

    def _connection_error(self, cause: BaseException | None) -> TransientError:
        refused = "Cannot connect" in str(cause)
        problem = "cannot connect to" if refused else "no reply in time, or a cut connection, from"
        return TransientError(f"{problem} {self.url or self.provider}", billed=not refused)

    def failure(self, status: int, text: str, headers: Mapping[str, str]) -> Exception:
        """The error for a call that the server answered with one."""
        return ErrorResponse(status, redact_keys(text, self.key), headers).to_exception(self.name)


def _parse(data: bytes) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(body := json.loads(data), dict):
            return body
    raise TransientError(f"the reply is not JSON: {quoted(data.decode(errors='replace'))}")
