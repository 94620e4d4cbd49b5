"""Anthropic's Messages and Message Batches APIs."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from judgecal.messages import InputError
from judgecal.runner.prompts import Prompt, content_parts
from judgecal.runner.providers.base import Reply, Usage, token_counts
from judgecal.runner.providers.connection import Json
from judgecal.runner.providers.server import ServerJudge

UNSCORED_BY_STOP_REASON = {
    "end_turn": "",
    "stop_sequence": "",
    "max_tokens": "truncated: the token limit was reached",
    "model_context_window_exceeded": "truncated: the context window is full",
    "refusal": "refused: the model declined",
}
BATCHES = "/v1/messages/batches"


class AnthropicJudge(ServerJudge):
    """A judge that speaks Anthropic's protocol."""

    provider = sdk = price_list = "anthropic"
    default_key_variable, url_variable = "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"
    path = "/v1/messages"
    batch_requests = 100_000

    def client(self, **options: Any) -> Any:
        try:
            client = self._sdk.AsyncAnthropic(**options, open_telemetry=False)
        except self._sdk.AnthropicError as error:
            raise InputError(
                "{missing_key} The profile cannot be used: {error}",
                missing_key=self.missing_key(),
                error=error,
            ) from None
        # With no key in the environment, the SDK may still find a token or a profile on disk.
        if not (client.api_key or client.auth_token or client.credentials):
            raise self.missing_key()
        return client

    def body(self, prompt: Prompt) -> Json:
        body = {"model": self.model, "max_tokens": self.settings.max_tokens}
        system = [message["content"] for message in prompt.messages if message["role"] == "system"]
        if system:
            blocks = [block for content in system for block in content_parts(content)]
            body["system"] = system[0] if len(system) == 1 else blocks
        body["messages"] = [
            _with_image_blocks(each) for each in prompt.messages if each["role"] != "system"
        ]
        body |= self.settings.extra
        if prompt.schema and self.sends_schema:
            reply_format = {"format": {"type": "json_schema", "schema": prompt.schema}}
            body["output_config"] = {**self.settings.extra.get("output_config", {}), **reply_format}
        return body

    def usage(self, body: Json) -> Usage:
        tokens, names = body["usage"], ("output", "cache_read_input", "cache_creation_input")
        fresh, output, read, written = token_counts(
            tokens["input_tokens"], *(tokens.get(f"{name}_tokens") for name in names)
        )
        tier = "fast" if tokens.get("speed") == "fast" else str(tokens.get("service_tier") or "")
        return Usage(fresh + read + written, output, read, written, tier)

    def read(self, body: Json) -> Reply:
        stop = body["stop_reason"]
        unscored = UNSCORED_BY_STOP_REASON.get(stop, f"invalid: it stopped for {stop}")
        blocks = body.get("content") or [] if stop else body["content"]
        return Reply("".join(each["text"] for each in blocks if each["type"] == "text"), unscored)

    async def submit(self, token: str, bodies: Mapping[str, Json]) -> str:
        requests = [{"custom_id": key, "params": body} for key, body in bodies.items()]
        return str((await self.connection.post(BATCHES, {"requests": requests}))["id"])

    async def find_batches(self, token: str, size: int, since: float) -> list[str]:
        # These batches carry no metadata, so match on their time and size.
        found = []
        async for batch in self.connection.pages(BATCHES, "after_id"):
            if datetime.fromisoformat(batch["created_at"]).timestamp() < since:
                break
            if sum(batch["request_counts"].values()) == size:
                found.append(batch["id"])
        return found

    async def collect(self, batch: str) -> dict[str, Reply] | None:
        if (await self.connection.get(f"{BATCHES}/{batch}"))["processing_status"] != "ended":
            return None
        lines = await self.connection.get_lines(f"{BATCHES}/{batch}/results")
        return {line["custom_id"]: self._result(line["result"]) for line in lines}

    def _result(self, result: Json) -> Reply:
        if result["type"] == "succeeded":
            return self.batch_reply(200, result["message"])
        if result["type"] == "errored":
            return self.batch_reply(400, result["error"])
        return Reply("", f"error: the batch request was {result['type']}")


def _with_image_blocks(message: Json) -> Json:
    """A message with Anthropic's image blocks in place of OpenAI's `image_url` parts."""
    if isinstance(message["content"], str):
        return message
    return {**message, "content": list(map(_as_image_block, message["content"]))}


def _as_image_block(part: Json) -> Json:
    image = part.get("image_url")
    if not (isinstance(image, Mapping) and isinstance(image.get("url"), str)):
        return part
    source = {"type": "url", "url": image["url"]}
    if image["url"].startswith("data:"):
        media_type, _, data = image["url"].removeprefix("data:").partition(";base64,")
        source = {"type": "base64", "media_type": media_type, "data": data}
    return {"type": "image", "source": source}
