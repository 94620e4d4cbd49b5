"""Model families, read from names. A name that is not recognised has no family."""

import re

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
_COMPILED = {family: re.compile(f"(?<![a-z0-9])(?:{words})") for family, words in PATTERNS.items()}


def family_of(name: str) -> str:
    """The family of a model or agent, or '' if unknown. A blend of two is 'deepseek+meta'.

    A provider's prefix counts for nothing, since `openai/` often names only the protocol.
    """
    text = re.sub(r"[_\s]+", "-", name.lower())
    text = re.sub(r"llama[.-]?cpp", "", text)
    return "+".join(sorted(family for family, words in _COMPILED.items() if words.search(text)))


def normalise_family(word: str) -> str:
    """A family as the user wrote it, where `claude` or `Llama` stands for its maker's."""
    return family_of(word) or word.strip().lower()


def families_overlap(first: str, second: str) -> bool:
    """Whether two families are known to be the same, or to share a part."""
    return bool(first) and not set(first.split("+")).isdisjoint(second.split("+"))
