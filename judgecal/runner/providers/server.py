"""A judge behind an HTTP API: its client, its key, and the handling of its responses.

Responses are read as plain JSON, so a live call and a line of a batch take the same path.
"""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import Any, ClassVar

from judgecal.messages import InputError, Message, Notice, quoted
from judgecal.runner.prompts import Prompt
from judgecal.runner.providers.base import (
    CallError,
    Judge,
    RejectedError,
    Reply,
    RequestSettings,
    StopError,
    TransientError,
    Usage,
    failure_reply,
)
from judgecal.runner.providers.connection import HAS_FIXED_HEADERS, Connection, Json
from judgecal.runner.providers.truncation import is_truncated, may_be_truncated, with_filler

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
            return replace(failure_reply(error), usage=usage)

    def _reply_in(self, body: Json) -> Reply:
        if body.get("error"):
            code = body["error"].get("code") if isinstance(body["error"], dict) else None
            raise self.connection.failure(
                code if isinstance(code, int) else 502, json.dumps(body), {}
            )
        try:
            return self.read(body)
        except MALFORMED:
            excerpt = quoted(json.dumps(body))
            raise TransientError(f"the reply holds no message: {excerpt}") from None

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
            return replace(failure_reply(error), usage=self.usage_in(body))


SCHEMA_WORDS = "response_format|json_schema|output_config|[Ss]tructured.[Oo]utputs?"
FORWARDED_HEADERS = ("content-type", "content-length", "transfer-encoding", "anthropic-version")
PLAIN_HEADERS = {"user-agent": "judgecal", "accept": "application/json", "accept-encoding": "gzip"}


class ServerJudge(Judge, ResponseReader):
    """A model behind a provider's API, or behind a compatible server at `url`.

    Attributes:
        provider: What a judge's spec starts with.
        sdk: The package that it is called through.
        price_list: The provider's id in genai-prices.
        default_key_variable: Where the key is, unless there is a `url` or a `key_variable`.
        batch_requests: The most requests in a batch, or 0 if it takes no batches.
    """

    provider: ClassVar[str]
    sdk: ClassVar[str]
    price_list: ClassVar[str]
    default_key_variable: ClassVar[str]
    url_variable: ClassVar[str]
    takes_url: ClassVar[bool] = True
    takes_seed: ClassVar[bool] = False
    path: ClassVar[str]
    connection_type: ClassVar[type[Connection]] = Connection
    batch_requests: ClassVar[int]
    batch_bytes: ClassVar[int] = 100_000_000
    """Half of the smaller provider's limit, since a batch is built in memory."""

    def __init__(self, name: str, model: str, url: str | None, settings: RequestSettings) -> None:
        self.name, self.model, self.settings = name, model, settings
        self.url = url and url.rstrip("/")
        self.key_variable: str | None = None
        self.sends_schema = not settings.no_schema
        self._accepted: set[bool] = set()

    @property
    def address(self) -> str | None:
        """Where calls go, if not to the provider's own host."""
        return self.url or os.environ.get(self.url_variable)

    @property
    def identity(self) -> object:
        settings = self.settings
        return [self.provider, self.model, self.address, settings.max_tokens, dict(settings.extra)]

    @property
    def price_lookup(self) -> dict[str, str]:
        """How genai-prices finds its provider."""
        by_url = self.url and self.provider == self.sdk
        return {"provider_api_url": str(self.url)} if by_url else {"provider_id": self.price_list}

    def open(self, concurrency: int) -> None:
        import httpx2

        self._sdk = import_module(self.sdk)
        self._key = self._read_key()
        http = self._sdk.DefaultAioHttpClient(
            follow_redirects=False,
            limits=httpx2.Limits(max_connections=concurrency + 1),
            event_hooks={"request": [] if self.own_headers() is None else [self._filter_headers]},
        )
        client = self.client(
            api_key=self._key or ("none" if self.url else None),
            base_url=self.url,
            max_retries=0,
            timeout=httpx2.Timeout(self.settings.timeout, connect=min(self.settings.timeout, 20)),
            http_client=http,
        )
        self.connection = self.connection_type(
            sdk=self._sdk,
            client=client,
            key=self._key,
            timeout=self.settings.timeout,
            name=self.name,
            provider=self.provider,
            url=self.url,
            http=http,
            fixed_headers=self._fixed_headers(client, http),
        )
        self._endpoint = self.endpoint()

    def _fixed_headers(self, client: Any, http: Any) -> dict[str, str] | None:
        """The SDK's headers for a plain key. A cloud's or a profile's may change with each call."""
        if self.provider != self.sdk or not (self._key or self.url):
            return None
        headers = {
            name.lower(): value
            for layer in (http.headers, client.auth_headers, client.default_headers)
            for name, value in layer.items()
            if isinstance(value, str)
        }
        return self._allowed_headers(headers) if self.url else headers

    def endpoint(self) -> str:
        """Where a call is posted: a whole URL or, for a cloud, a path that its SDK completes."""
        return str(self.connection.client.base_url).rstrip("/") + self.path

    def key_source(self) -> str:
        """The variable that the key is read from, or '' for none."""
        return self.key_variable or ("" if self.url else self.default_key_variable)

    def _read_key(self) -> str:
        variable = self.key_source()
        key = os.environ.get(variable, "").strip()
        if self.key_variable and not key:
            # A name that is not in capitals may be the key itself, given by mistake.
            shown = variable if variable.isupper() else Message("The variable that `key_env` names")
            raise InputError(
                "{shown} is not set. Set it to the key for {name}.", shown=shown, name=self.name
            )
        if not re.fullmatch(r"[!-~]*", key):
            raise InputError(
                "{variable} holds a space or an unusual character. Copy the key again.",
                variable=variable,
            )
        return key

    def missing_key(self) -> InputError:
        """The error for a hosted judge that has no credentials."""
        return InputError(
            "{name} needs a key. Set {usual_key}.",
            name=self.name,
            usual_key=self.default_key_variable,
        )

    def own_headers(self) -> dict[str, str] | None:
        """The only credentials that may be sent, or `None` to leave that to the SDK."""
        if not self.url:
            return None
        return {"authorization": f"Bearer {self._key}"} if self._key else {}

    def _allowed_headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        """The SDKs add the user's organisation and custom headers, even to another's server."""
        kept = {name: value for name, value in headers.items() if name in FORWARDED_HEADERS}
        return kept | PLAIN_HEADERS | (self.own_headers() or {})

    async def _filter_headers(self, request: Any) -> None:
        if HAS_FIXED_HEADERS not in request.extensions:
            host = {"host": request.url.netloc.decode()}
            request.headers = type(request.headers)(self._allowed_headers(request.headers) | host)

    async def close(self) -> None:
        await self.connection.client.close()

    async def ask(self, prompt: Prompt) -> Reply:
        reply = self.reply_to(await self._post_prompt(prompt))
        if reply.usage and self.address and not reply.unscored:
            return await self._check_truncation(prompt, reply, reply.usage)
        return reply

    async def _post_prompt(self, prompt: Prompt) -> Json:
        """Post a prompt. If the server rejects the request's form, adapt it and post again."""
        while True:
            body = self.body(prompt)
            try:
                response = await self.connection.post_call(self._endpoint, body)
            except RejectedError as error:
                already_adapted = body != self.body(prompt)  # By another call, in the meantime.
                if not (already_adapted or self._adapt_request(error, prompt)):
                    raise
            else:
                self._accepted.add(bool(prompt.schema))
                return response

    def _adapt_request(self, error: RejectedError, prompt: Prompt) -> bool:
        """Adapt later requests to a rejection, and return whether anything changed.

        A refused schema is left out, and an unknown name for the token limit is swapped.
        Raises `StopError` if one of the user's settings is at fault.
        """
        if bool(prompt.schema) in self._accepted:
            return False

        def blames(name: str) -> bool:
            named = re.findall(rf"\b(?:{name})\b", error.blamed)
            return any(word == error.blamed or word not in prompt for word in named)

        if blames("max_tokens|max_completion_tokens"):
            if self.rename_limit(error):
                return True
            raise StopError(
                "{name} refuses the limit ({error}). Change `max_tokens`.",
                name=self.name,
                error=error,
            )
        if prompt.schema and self.sends_schema and blames(SCHEMA_WORDS):
            self.sends_schema = False
            message = Message(
                "{name} refuses a schema ({error}), so it was asked without one.",
                name=self.name,
                error=error,
            )
            self.notices += (Notice("no_schema", message),)
            return True
        if self.asks_probabilities and blames(r"(?i:(?:top_)?log.?prob\w*)"):
            self.ask_fewer_probabilities(error)
            return True
        for setting in self.settings.extra:
            if blames(re.escape(setting)):
                raise StopError(
                    "{name} refuses the setting {setting} ({error}). Leave it out.",
                    name=self.name,
                    setting=setting,
                    error=error,
                )
        return False

    def rename_limit(self, error: RejectedError) -> bool:
        """Switch to another name for the token limit, if the error calls for one."""
        return False

    def ask_fewer_probabilities(self, error: RejectedError) -> None:
        """Ask for fewer alternatives to each token. Raises `StopError` if that was tried."""
        raise NotImplementedError

    async def _check_truncation(self, prompt: Prompt, reply: Reply, usage: Usage) -> Reply:
        """Mark the reply as unscored if the server truncated the prompt.

        If that is unclear, send a longer prompt and see whether the count of tokens grows.
        """
        was_cut = is_truncated(prompt, usage.input)
        if not was_cut and may_be_truncated(prompt, usage.input):
            longer = await self._usage_with_more_text(prompt)
            was_cut = longer.input == usage.input
            total = usage._replace(
                input=usage.input + longer.input, output=usage.output + longer.output
            )
            reply = replace(reply, usage=total)
        reason = f"too_long: the server read only {usage.input:,} tokens of the prompt"
        return replace(reply, unscored=reason) if was_cut else reply

    async def _usage_with_more_text(self, prompt: Prompt) -> Usage:
        body = self.body(with_filler(prompt))
        limit = next(name for name in body if name.startswith("max_"))
        with suppress(CallError):  # A server that refuses a long prompt does not truncate one.
            response = await self.connection.post_call(self._endpoint, body | {limit: 1})
            return self.usage_in(response) or Usage(0, 0)
        return Usage(0, 0)

    @abstractmethod
    def client(self, **options: Any) -> Any:
        """The SDK's asynchronous client."""

    @abstractmethod
    def body(self, prompt: Prompt) -> Json:
        """The request for one prompt."""

    @abstractmethod
    async def submit(self, token: str, bodies: Mapping[str, Json]) -> str:
        """Send requests, by key, as a batch. Returns the provider's id for it."""

    @abstractmethod
    async def find_batches(self, token: str, size: int, since: float) -> list[str]:
        """The ids of batches that could be one whose `submit` never returned."""

    @abstractmethod
    async def collect(self, batch: str) -> dict[str, Reply] | None:
        """A batch's replies by key, or `None` if it has not ended."""
