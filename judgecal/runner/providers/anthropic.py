"""Anthropic's Messages and Message Batches APIs."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from judgecal.messages import InputError
from judgecal.runner.prompts import Prompt
from judgecal.runner.providers.base import Reply, Usage
from judgecal.runner.providers.server import Json, ServerJudge

STOPS = {
    "end_turn": "",
    "max_tokens": "truncated: the token limit was reached",
    "model_context_window_exceeded": "truncated: the context window is full",
    "refusal": "refused: the model declined",
}
BATCHES = "/v1/messages/batches"


class AnthropicJudge(ServerJudge):
    """A judge that speaks Anthropic's protocol."""

    provider = "anthropic"
    path = "/v1/messages"
    batch_requests = 100_000

    def client(self, **options: Any) -> Any:
        try:
            client = self._sdk.AsyncAnthropic(**options, open_telemetry=False)
        except self._sdk.AnthropicError as error:
            raise InputError(f"{self.missing_key()} The profile cannot be used: {error}") from None
        # With no key in the environment, the SDK may still find a token or a profile on disk.
        if not (client.api_key or client.auth_token or client.credentials):
            raise self.missing_key()
        return client

    def body(self, prompt: Prompt) -> Json:
        extra = dict(self.settings.extra)
        reply_format = {"format": {"type": "json_schema", "schema": prompt.schema}}
        return {
            "model": self.model,
            "max_tokens": self.settings.max_tokens,
            "system": prompt.system,
            "messages": [{"role": "user", "content": prompt.user}],
            "output_config": {**extra.pop("output_config", {}), **reply_format},
            **extra,
        }

    def read(self, body: Json) -> Reply:
        text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
        tokens, stop = body.get("usage"), body["stop_reason"]
        usage = None
        if tokens:
            names = ("input", "output", "cache_read_input", "cache_creation_input")
            fresh, output, read, written = (int(tokens.get(f"{n}_tokens") or 0) for n in names)
            usage = Usage(fresh + read + written, output, read, written)
        return Reply(text, STOPS.get(stop, f"invalid: it stopped for {stop}"), usage)

    async def submit(self, token: str, bodies: Mapping[str, Json]) -> str:
        requests = [{"custom_id": key, "params": body} for key, body in bodies.items()]
        return str((await self.post(BATCHES, {"requests": requests}))["id"])

    async def find_batches(self, token: str, size: int, since: float) -> list[str]:
        # These batches carry no mark of ours, so go by their time and size.
        found = []
        async for batch in self.pages(BATCHES, "after_id"):
            if datetime.fromisoformat(batch["created_at"]).timestamp() < since:
                break
            if sum(batch["request_counts"].values()) == size:
                found.append(batch["id"])
        return found

    async def collect(self, batch: str) -> dict[str, Reply] | None:
        if (await self.get(f"{BATCHES}/{batch}"))["processing_status"] != "ended":
            return None
        lines = await self.get_lines(f"{BATCHES}/{batch}/results")
        return {line["custom_id"]: self._result(line["result"]) for line in lines}

    def _result(self, result: Json) -> Reply:
        if result["type"] == "succeeded":
            return self.batch_reply(200, result["message"])
        if result["type"] == "errored":
            return self.batch_reply(400, result["error"])
        return Reply("", f"error: the batch request was {result['type']}")
