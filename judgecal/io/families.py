"""Model families, inferred from names, for detecting a judge that favours its own kind."""

import re
from functools import lru_cache

PATTERNS = {
    "openai": r"(chat)?gpt(-?\d|-oss|$)|chatgpt|instructgpt|davinci|codex|o[134](?=-|$)",
    "anthropic": r"claude|(opus|sonnet|haiku|fable|mythos)(?=-?\d|$)",
    "google": r"gemini|(code|med)?gemma|palm-?2|bison|bard(?![a-z])|flan-",
    "meta": r"(code|tiny)?llama|vicuna|alpaca|tulu|nemotron",
    "mistral": r"(mis|mix|codes|minis|magis|devs|pix)tral|zephyr",
    "alibaba": r"qwen|qwq",
    "deepseek": r"deepseek",
    "xai": r"grok",
    "microsoft": r"phi-?\d",
    "cohere": r"command-[ar](?![a-z])|aya-",
    "amazon": r"nova-(micro|lite|pro|premier|\d)|titan-text",
    "moonshot": r"kimi",
    "zhipu": r"(chat)?glm-?\d",
    "minimax": r"minimax",
    "ibm": r"granite-?\d",
    "tii": r"falcon",
    "ai2": r"olmo",
    "huggingface": r"smollm",
}
WORD_START = "(?<![a-z0-9])"


@lru_cache(maxsize=4096)
def family_of(name: str) -> str:
    """The family of a model or agent, or '' if unknown. A blend of two is 'deepseek+meta'.

    A provider's prefix is ignored, since `openai/` often names only the protocol.
    """
    text = re.sub(r"[_\s]+", "-", name.lower())
    text = re.sub(r"llama[.-]?cpp", "", text)  # The server, and not the model.
    matches = (
        family
        for family, pattern in PATTERNS.items()
        if re.search(f"{WORD_START}(?:{pattern})", text)
    )
    return "+".join(sorted(matches))


def normalise_family(word: str) -> str:
    """A family that the user stated. A model's name, such as `claude`, stands for its maker."""
    return family_of(word) or word.strip().lower()


def families_overlap(first: str, second: str) -> bool:
    """Whether two families are known to be the same, or to share a part."""
    return bool(first) and not set(first.split("+")).isdisjoint(second.split("+"))
