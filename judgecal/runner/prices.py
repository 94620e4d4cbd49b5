"""What calls cost, from genai-prices' bundled table or from the user's own prices."""

from collections.abc import Callable
from dataclasses import dataclass

from judgecal.runner.prompts import Prompt
from judgecal.runner.providers.base import Judge, Usage
from judgecal.runner.providers.server import ServerJudge

BATCH_DISCOUNT = 0.5
CHARACTERS_PER_TOKEN = 4
TYPICAL_REPLY = 300
OVERHEAD_TOKENS = 400
"""The schema and the chat template, which the provider adds to each prompt."""


@dataclass(frozen=True)
class Tariff:
    """One judge's prices, in US dollars."""

    cost: Callable[[Usage], float]
    max_tokens: int

    def typical(self, prompt: Prompt) -> float:
        """What a call will probably cost, with little or no thinking."""
        reply = min(TYPICAL_REPLY, self.max_tokens)
        return self.cost(Usage(len(prompt) // CHARACTERS_PER_TOKEN, reply))

    def worst(self, prompt: Prompt) -> float:
        """The most that it can cost: a token for each byte, all cached, and the longest reply."""
        tokens = len(prompt.encode()) + OVERHEAD_TOKENS
        return self.cost(Usage(tokens, self.max_tokens, cache_write=tokens))


def tariff_of(judge: Judge, price: tuple[float, float] | None, batch: bool) -> Tariff | None:
    """A judge's prices, or `None` if they are unknown. `price` is per million tokens in and out."""
    if not isinstance(judge, ServerJudge):
        return None
    factor, limit = BATCH_DISCOUNT if batch else 1.0, judge.settings.max_tokens
    if price:
        return Tariff(lambda u: factor * (u.input * price[0] + u.output * price[1]) / 1e6, limit)
    import genai_prices

    where = {"provider_api_url": judge.url} if judge.url else {"provider_id": judge.provider}
    try:
        found = genai_prices.calc_price(genai_prices.Usage(input_tokens=1), judge.model, **where)  # type: ignore[call-overload]
    except LookupError:
        return None

    def cost(usage: Usage) -> float:
        tokens = genai_prices.Usage(
            input_tokens=max(usage.input, usage.cache_read + usage.cache_write),
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
        )
        return factor * float(found.model_price.calc_price(tokens)["total_price"])

    return Tariff(cost, limit)
