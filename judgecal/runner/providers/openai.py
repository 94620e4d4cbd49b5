"""OpenAI's Chat Completions and Batch APIs."""

import json
from collections.abc import Mapping
from typing import Any

from judgecal.runner.prompts import Prompt
from judgecal.runner.providers.base import BatchFailedError, Reply, Usage
from judgecal.runner.providers.server import Json, ServerJudge

STOPS = {"length": "truncated: the token limit was reached", "content_filter": "refused: filtered"}
FINISHED = ("stop", "eos", "end_turn", None)
ENDED = ("completed", "failed", "expired", "cancelled")
ENDPOINT = "/v1/chat/completions"


class OpenAIJudge(ServerJudge):
    """A judge that speaks OpenAI's protocol."""

    provider = "openai"
    path = "/chat/completions"
    batch_requests = 50_000

    def client(self, **options: Any) -> Any:
        if not options["api_key"]:
            raise self.missing_key()
        return self._sdk.AsyncOpenAI(**options)

    def body(self, prompt: Prompt) -> Json:
        schema = {"name": "grade", "strict": True, "schema": prompt.schema}
        return {
            "model": self.model,
            "messages": [
                {"role": "system", "content": prompt.system},
                {"role": "user", "content": prompt.user},
            ],
            "max_completion_tokens": self.settings.max_tokens,
            "response_format": {"type": "json_schema", "json_schema": schema},
            **self.settings.extra,
        }

    def read(self, body: Json) -> Reply:
        choice, tokens = body["choices"][0], body.get("usage") or {}
        cached = tokens.get("prompt_tokens_details") or {}
        usage = None
        if tokens.get("prompt_tokens") is not None:
            counts = [tokens["prompt_tokens"], tokens.get("completion_tokens")]
            counts += [cached.get("cached_tokens"), cached.get("cache_write_tokens")]
            usage = Usage(*(int(n or 0) for n in counts))
        message, stop = choice["message"], choice.get("finish_reason")
        if message.get("refusal"):
            return Reply(str(message["refusal"]), "refused: the model declined", usage)
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        unscored = "" if stop in FINISHED else STOPS.get(stop, f"invalid: it stopped for {stop}")
        return Reply(str(content), unscored, usage)

    async def submit(self, token: str, bodies: Mapping[str, Json]) -> str:
        lines = (
            json.dumps({"custom_id": key, "method": "POST", "url": ENDPOINT, "body": body}) + "\n"
            for key, body in bodies.items()
        )
        content = (f"judgecal-{token}.jsonl", "".join(lines).encode())
        file = await self.send(self._client.files.create(file=content, purpose="batch"))
        request = {"input_file_id": file.id, "endpoint": ENDPOINT, "completion_window": "24h"}
        return str(
            (await self.post("/batches", {**request, "metadata": {"judgecal": token}}))["id"]
        )

    async def find_batches(self, token: str, size: int, since: float) -> list[str]:
        async for batch in self.pages("/batches", "after"):
            if (batch.get("metadata") or {}).get("judgecal") == token:
                return [batch["id"]]
            if batch["created_at"] < since:
                break
        return []

    async def collect(self, batch: str) -> dict[str, Reply] | None:
        state = await self.get(f"/batches/{batch}")
        if state["status"] not in ENDED:
            return None
        if state["status"] == "failed":
            errors = (state.get("errors") or {}).get("data") or [{}]
            raise BatchFailedError(f"The batch {batch} failed: {errors[0].get('message')}")
        replies = {}
        for file in filter(None, (state.get("output_file_id"), state.get("error_file_id"))):
            for line in await self.get_lines(f"/files/{file}/content"):
                response = line.get("response") or {"status_code": 500, "body": line}
                replies[line["custom_id"]] = self.batch_reply(
                    response["status_code"], response["body"]
                )
        return replies
