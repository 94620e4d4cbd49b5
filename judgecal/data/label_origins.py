"""Who gave the labels, and which of them are kept from the tuning of a judge."""

import re
from difflib import get_close_matches
from typing import Literal

import numpy as np

from judgecal.io.families import family_of
from judgecal.io.table import Table
from judgecal.io.words import EMPTY
from judgecal.messages import Notice, count, listing, quoted
from judgecal.stats.arrays import Ints

LabelSource = Literal["people", "model", "simulated"]
PEOPLE = re.compile(
    r"(human|people|person|manual|hand|annotator|label+er|rater|reviewer|expert|sme|crowd|user"
    r"|me|self|team|author|worker|crowdworker|mturk|prolific)(s|ly)?"
)
MACHINES = {"model", "llm", "synthetic", "auto", "automatic", "judge", "bot"}
GIVEN_NAMES = re.compile(
    r"(claude|gemma|kimi|bard|aya|zephyr)\b(?![-_ ]?(\d|opus|sonnet|haiku|k\d|code))"
)

Split = Literal["tune", "holdout", "all"]
TUNE, HOLDOUT, UNKNOWN_SPLIT = range(3)
HOLDOUT_WORDS = ("holdout", "heldout")
CHECKING_WORDS = {"test", "eval", "evaluation", "val", "validation"}
TUNE_WORDS = {"tune", "tuning", "train", "training", "dev", "development", "val", "validation"}


def infer_label_source(table: Table, rows: Ints) -> tuple[LabelSource, list[Notice]]:
    """Who gave the labels on these rows. It is `people` only if they gave every one."""
    stated = table.coded("label_source").take(rows).compact().names
    annotators = table.coded("annotator").take(rows).compact().names
    machines = [f"label_source {quoted(word)}" for word in stated if _is_no_person(word)]
    if any(text.lower() in EMPTY for text in stated):  # A stated source settles it.
        machines += [f"annotator {quoted(name)}" for name in annotators if _names_a_model(name)]
    if machines:
        message = (
            f"These outputs count as model-labelled ({machines[0]}): the figures say nothing of "
            "what people think, and no judge is trusted on them. For people's labels, write "
            "human as the label_source."
        )
        return "model", [Notice("model_labelled", message)]
    simulated = any(_words(text)[:1] == ["simulated"] for text in stated + annotators)
    return "simulated" if simulated else "people", []


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.lower())


def _is_no_person(source: str) -> bool:
    words = _words(source)
    if source.lower() in EMPTY or words[:1] == ["simulated"]:
        return False
    denied = not {*MACHINES, "ai", "non", "not"}.isdisjoint(words) or _names_a_model(source)
    return denied or not any(map(PEOPLE.fullmatch, words))


def _names_a_model(name: str) -> bool:
    """Ai, Claude and Gemma are people's names too, unless a version follows."""
    without_given_names = GIVEN_NAMES.sub("", name.lower())
    is_a_machine = not MACHINES.isdisjoint(_words(name)[:1])
    return name == "AI" or is_a_machine or bool(family_of(without_given_names))


def _split_column(table: Table) -> str:
    """Under another name, a column is the split only if it says holdout."""
    for name in () if "split" in table else ("set", "subset", "partition", "fold", "dataset"):
        if any(
            re.sub(r"[\W_]", "", text.lower()) in HOLDOUT_WORDS for text in table.coded(name).names
        ):
            return name
    return "split"


def infer_splits(table: Table, rows: Ints) -> tuple[Ints, list[Notice]]:
    """Whether the label on each of these rows is for tuning, held out, or cannot be told.

    A column that names neither is the data set's own, and holds no label out.
    """
    name = _split_column(table)
    column = table.coded(name).take(rows).compact()
    words = [re.sub(r"[\W_]", "", name.lower()) for name in column.names]
    for_tuning = TUNE_WORDS.intersection(words)
    held_out = {*HOLDOUT_WORDS, "test"} if for_tuning else {*HOLDOUT_WORDS}
    if not any(
        word in ("tune", *held_out) or get_close_matches(word, HOLDOUT_WORDS) for word in words
    ):
        message = (
            f"The column {quoted(name)} has {listing(map(quoted, column.names))}, and holds no "
            "label out. To keep some from tuning, write holdout there."
        )
        may_be_meant = len(words) > 1 and not CHECKING_WORDS.isdisjoint(words)
        notices = [Notice("nothing_held_out", message)] if may_be_meant else []
        return np.full(len(rows), TUNE), notices

    def split_named(name: str, word: str) -> int:
        if word in held_out:
            return HOLDOUT
        # An empty cell means tuning only where no word does.
        return TUNE if word in for_tuning or not (name or for_tuning) else UNKNOWN_SPLIT

    splits = list(map(split_named, column.names, words))
    split = np.array(splits)[column.codes]
    damaged = np.flatnonzero(split == UNKNOWN_SPLIT)
    if not len(damaged):
        return split, []
    message = (
        f"In neither split, and so kept from tuning: {count(len(damaged), 'label')} (first at "
        f"{table.location(rows[damaged[0]])}: {quoted(column[damaged[0]])}). Write tune or holdout."
    )
    return split, [Notice("damaged_split", message)]
