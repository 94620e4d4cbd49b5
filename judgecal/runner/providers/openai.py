"""OpenAI's Chat Completions and Batch APIs."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from judgecal.runner.prompts import Prompt
from judgecal.runner.providers.base import (
    BatchFailedError,
    QueueFullError,
    RejectedError,
    Reply,
    RequestSettings,
    StopError,
    TransientError,
    Usage,
    token_counts,
)
from judgecal.runner.providers.connection import Json
from judgecal.runner.providers.server import MALFORMED, ServerJudge
from judgecal.runner.tokens import pack_tokens

FINISHED = ("", "stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete")
CUT_OFF = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
FILTERED = (
    *("content_filter", "content_filtered", "refusal", "sensitive", "guardrail_intervened"),
    *("safety", "image_safety", "prohibited_content", "recitation", "blocklist", "spii"),
)
INTERRUPTED = ("error", "network_error", "insufficient_system_resource", "abort", "aborted")
UNSCORED_BY_FINISH_REASON = {
    **dict.fromkeys(FINISHED, ""),
    **dict.fromkeys(CUT_OFF, "truncated: the token limit was reached"),
    **dict.fromkeys(FILTERED, "refused: filtered"),
}
"""Compatible servers pass on their own finish reasons, in either case and perhaps with a detail."""
ENDED = ("completed", "failed", "expired", "cancelled")
ENDPOINT = "/v1/chat/completions"
OPENAI_HOST = re.compile(r"https://[^/]*\.(openai|azure)\.com\b")
UNKNOWN_FIELD = re.compile(r"unsupported|not supported|unrecogni|unknown|extra|not permitted", re.I)
MOST_ALTERNATIVES, FEW_ALTERNATIVES = 20, 5
"""OpenAI's limit on `top_logprobs`, and a number for servers that refuse so many."""


class OpenAIJudge(ServerJudge):
    """A judge that speaks OpenAI's protocol."""

    provider = sdk = price_list = "openai"
    default_key_variable, url_variable = "OPENAI_API_KEY", "OPENAI_BASE_URL"
    path = "/chat/completions"
    batch_requests = 50_000
    has_probabilities = takes_seed = True
    _n_alternatives = MOST_ALTERNATIVES

    def __init__(self, name: str, model: str, url: str | None, settings: RequestSettings) -> None:
        super().__init__(name, model, url, settings)
        # OpenAI's newer models refuse max_tokens. Mistral refuses the other, and Ollama ignores it.
        self._limit_names = ["max_completion_tokens", "max_tokens"]
        if self.address and self.provider == "openai" and not OPENAI_HOST.match(self.address):
            self._limit_names.reverse()

    def rename_limit(self, error: RejectedError) -> bool:
        if len(self._limit_names) == 1 or not UNKNOWN_FIELD.search(str(error)):
            return False
        del self._limit_names[0]
        return True

    def ask_fewer_probabilities(self, error: RejectedError) -> None:
        if self._n_alternatives == FEW_ALTERNATIVES:
            raise StopError(
                "{name} gives no token probabilities ({error}). Leave out `probabilities`.",
                name=self.name,
                error=error,
            )
        self._n_alternatives = FEW_ALTERNATIVES

    def client(self, **options: Any) -> Any:
        if not options["api_key"]:
            raise self.missing_key()
        return self._sdk.AsyncOpenAI(**options)

    def body(self, prompt: Prompt) -> Json:
        schema = {"name": "grade", "strict": True, "schema": prompt.schema}
        reply_format = {"response_format": {"type": "json_schema", "json_schema": schema}}
        probabilities = {"logprobs": True, "top_logprobs": self._n_alternatives}
        return {
            "model": self.model,
            "messages": prompt.messages,
            self._limit_names[0]: self.settings.max_tokens,
            **(reply_format if prompt.schema and self.sends_schema else {}),
            **(probabilities if self.asks_probabilities else {}),
            **self.settings.extra,
        }

    def usage(self, body: Json) -> Usage:
        tokens = body["usage"]
        cached = tokens.get("prompt_tokens_details") or {}
        reasoning_tokens = (tokens.get("completion_tokens_details") or {}).get("reasoning_tokens")
        prompt, reply, total, thinking, read, written = token_counts(
            float(tokens["prompt_tokens"]),
            tokens.get("completion_tokens"),
            tokens.get("total_tokens"),
            reasoning_tokens or tokens.get("reasoning_tokens"),
            cached.get("cached_tokens"),
            cached.get("cache_write_tokens"),
        )
        # Some servers leave thinking out of completion_tokens, and bill it all the same.
        output = max(reply + (thinking if thinking > reply else 0), total - prompt)
        return Usage(prompt, output, read, written, str(body.get("service_tier") or ""))

    def read(self, body: Json) -> Reply:
        choice = body["choices"][0]
        stated = str(choice.get("finish_reason") or "")
        stop = stated.partition(":")[0].lower()
        if stop in INTERRUPTED:
            raise TransientError("the model failed while it was answering")
        unscored = UNSCORED_BY_FINISH_REASON.get(stop, f"invalid: it stopped for {stated}")
        if stop and not choice.get("message"):  # The call has ended, and a retry would pay again.
            return Reply("", unscored or "truncated: the reply holds no message")
        message = choice["message"]
        if message.get("refusal"):
            return Reply(str(message["refusal"]), "refused: the model declined")
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        tokens = None
        if logprobs := choice.get("logprobs"):
            with suppress(*MALFORMED):  # The verdict stands without them.
                tokens = pack_tokens(logprobs["content"]) if logprobs["content"] else None
        return Reply(str(content), unscored, tokens=tokens)

    async def submit(self, token: str, bodies: Mapping[str, Json]) -> str:
        lines = (
            json.dumps({"custom_id": key, "method": "POST", "url": ENDPOINT, "body": body}) + "\n"
            for key, body in bodies.items()
        )
        content = (f"judgecal-{token}.jsonl", "".join(lines).encode())
        upload = self.connection.client.files.create(file=content, purpose="batch")
        file = await self.connection.send(upload)
        request = {
            "input_file_id": file.id,
            "endpoint": ENDPOINT,
            "completion_window": "24h",
            "metadata": {"judgecal": token},
        }
        batch = await self.connection.post("/batches", request)
        return str(batch["id"])

    async def find_batches(self, token: str, size: int, since: float) -> list[str]:
        async for batch in self.connection.pages("/batches", "after"):
            if (batch.get("metadata") or {}).get("judgecal") == token:
                return [batch["id"]]
            if batch["created_at"] < since:
                break
        return []

    async def collect(self, batch: str) -> dict[str, Reply] | None:
        state = await self.connection.get(f"/batches/{batch}")
        if state["status"] not in ENDED:
            return None
        if state["status"] == "failed":
            errors = (state.get("errors") or {}).get("data") or [{}]
            is_full = any(error.get("code") == "token_limit_exceeded" for error in errors)
            error_class = QueueFullError if is_full else BatchFailedError
            raise error_class(
                "The batch {batch} failed: {cause}", batch=batch, cause=errors[0].get("message")
            )
        replies = {}
        for file in filter(None, (state.get("output_file_id"), state.get("error_file_id"))):
            for line in await self.connection.get_lines(f"/files/{file}/content"):
                response = line.get("response") or {"status_code": 500, "body": line}
                replies[line["custom_id"]] = self.batch_reply(
                    response["status_code"], response["body"]
                )
        return replies
