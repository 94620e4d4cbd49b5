"""A user who shares a model's name keeps it."""

import pytest

from judgecal.data.masking import Masker

MASK = Masker(["Gemma"])
LETTER = "Please hire me.\n\nRegards, Gemma"


@pytest.mark.parametrize(
    "text",
    [
        "I am called Gemma.",
        "My name is Gemma, an AI researcher.",
        "I'm Gemma from Google.",
        "Written by Gemma.",
    ],
)
def test_a_name_is_masked_only_in_the_assistants_words(text):
    assert MASK(text, role="user") == text
    assert MASK(f"User: {text}") == f"User: {text}"
    assert "Gemma" not in MASK(text)


def test_a_letter_may_be_signed_with_the_users_name():
    assert MASK(LETTER, prompt="Hi, I'm Gemma. Write my cover letter.") == LETTER


@pytest.mark.parametrize(
    "prompt", ["Is Gemma any good?", "You are Gemma.", "Assistant: I am Gemma.", "By Gemma."]
)
def test_a_name_that_is_not_the_users_is_masked(prompt):
    assert MASK(LETTER, prompt=prompt) == LETTER.replace("Gemma", "[hidden]")
