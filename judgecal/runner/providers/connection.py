"""JSON to and from a server, with its failures turned into ours and no key in either.

Requests go through each SDK's client, which finds credentials and sets protocol headers.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from judgecal.messages import quoted
from judgecal.runner.providers.base import (
    NotFoundError,
    ResultsGoneError,
    TransientError,
)
from judgecal.runner.providers.failures import Failure
from judgecal.runner.providers.secrets import SHORTEST, keys_in, without_keys

Json = dict[str, Any]


@dataclass(frozen=True)
class Connection:
    """An SDK's open client. `name`, `provider` and `url` are the judge's, for messages."""

    sdk: Any
    client: Any
    key: str = field(repr=False)
    timeout: float
    name: str
    provider: str
    url: str | None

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
        content: bytes = response.content
        for key in (self.key, *keys_in(response.request.headers)):
            if len(key) >= SHORTEST:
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
            async with asyncio.timeout(2 * self.timeout):  # A reply may trickle for ever.
                return await request
        except self.sdk.APIStatusError as error:
            text = without_keys(error.response.text, *keys_in(error.request.headers))
            raise self.failure(error.status_code, text, error.response.headers) from None
        except (self.sdk.APIConnectionError, TimeoutError) as error:
            refused = "Cannot connect" in str(error.__cause__)
            what = "cannot connect to" if refused else "no reply in time, or a cut connection, from"
            raise TransientError(
                f"{what} {self.url or self.provider}", billed=not refused
            ) from None

    def failure(self, status: int, text: str, headers: Mapping[str, str]) -> Exception:
        """The error for a call that the server answered with one."""
        return Failure(status, without_keys(text, self.key), headers).sorted(self.name)


def _parse(data: bytes) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(body := json.loads(data), dict):
            return body
    raise TransientError(f"the reply is not JSON: {quoted(data.decode(errors='replace'))}")
