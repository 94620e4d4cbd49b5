"""Who gave the labels, and which of them are kept from the tuning of a judge."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Literal

import numpy as np

from judgecal.data.items import describe_row
from judgecal.data.outcomes.base import Outcome
from judgecal.io.families import family_of
from judgecal.io.sheet_labels import final_label_mask
from judgecal.io.sheets import DrawRecord, FrameRecord
from judgecal.io.table import CodedColumn, Table
from judgecal.io.words import EMPTY
from judgecal.messages import Notice, count, listing, quoted
from judgecal.stats.arrays import Bools, Floats, Ints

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


UnusedReason = Literal["unmatched", "stale", "skipped", "blank", "criterion", "elsewhere"]
REASONS: dict[UnusedReason, str] = {
    "unmatched": "no verdict has the same ids",
    "stale": "stale, given for another text than was judged",
    "skipped": "skipped, or an error",
    "blank": "not filled in",
    "criterion": "no verdict has their criterion",
    "elsewhere": "not in the file of labels, or different there, so no part of the sample",
}


@dataclass(frozen=True, eq=False)
class UnusedLabels:
    """Rows of a table that are left out for one reason.

    Attributes:
        item: The item of each row, or −1 for none.
        value: What each row says, or NaN if that is not known.
    """

    reason: UnusedReason
    table: Table
    rows: Ints
    item: Ints
    value: Floats

    @classmethod
    def where(
        cls, these: Bools, why: UnusedReason, table: Table, item: Ints, value: Floats | None = None
    ) -> list["UnusedLabels"]:
        """These rows of a table, if there are any."""
        rows = np.flatnonzero(these)
        said = np.full(len(rows), np.nan) if value is None else value[rows]
        return [cls(why, table, rows, item[rows], said)] if len(rows) else []

    def select(self, keep: Bools) -> list["UnusedLabels"]:
        """Some of the rows, if there are any."""
        some = UnusedLabels(
            self.reason, self.table, self.rows[keep], self.item[keep], self.value[keep]
        )
        return [some] if keep.any() else []

    def __str__(self) -> str:
        row = int(self.rows[0])
        first = f"{self.table.location(row)}: {describe_row(self.table, row)}"
        return (
            f"{count(len(self.rows), 'label')} not used: {REASONS[self.reason]} (first at {first})."
        )

    def notice(self) -> Notice:
        """What a reader should know of them."""
        codes = {"criterion": "unmatched_labels", "elsewhere": "labels_in_two_places"}
        return Notice(codes.get(self.reason, f"{self.reason}_labels"), str(self))


@dataclass(frozen=True, eq=False)
class SampledItems:
    """The items that a sheet's labels and skips are about, and how each was drawn.

    Attributes:
        task_present: For each frame, whether each task drawn from it is still among the verdicts.
    """

    item: Ints
    drawn: list[DrawRecord]
    task_present: dict[FrameRecord | None, dict[str, bool]]


@dataclass(frozen=True, eq=False)
class Labels:
    """What people said. `item`, `annotator` and `value` have one entry for each vote.

    Votes are sorted by item. For a pair, `value` is the score of the agent that sorts later.
    A final label from a review is its item's only vote; `annotator_votes` has those that it
            replaced.

    Attributes:
        row: Each vote's row in `table`.
        split: Whether each vote is for the tuning of rubrics, or held out.
        skipped: The items that were drawn and have no label: passed over, or changed since.
        sheet: How the labelled items were drawn, if a sheet records that.
        source: Who gave the labels. It is `people` only if they gave every one.
        unused: The rows that give no vote.
        unjudged_share: By agent, the share of its outputs that the verdicts lack, and not at
            random.
        replaced: The votes that final labels have replaced, if there are any.
    """

    outcome: Outcome
    n_items: int
    item: Ints
    annotator: CodedColumn
    value: Floats
    split: Ints
    table: Table
    row: Ints
    skipped: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    sheet: SampledItems | None = None
    source: LabelSource = "people"
    notices: tuple[Notice, ...] = ()
    unused: tuple[UnusedLabels, ...] = ()
    unjudged_share: Mapping[int, float] = field(default_factory=dict)
    replaced: "Labels | None" = None

    @cached_property
    def annotator_votes(self) -> "Labels":
        """The annotators' own votes on the same items, with no final label."""
        if self.replaced is None:
            return self
        every = self.all_votes
        return every.select(~final_label_mask(self.table)[every.row])

    @cached_property
    def all_votes(self) -> "Labels":
        """Every vote, the final ones beside those that they replaced."""
        if self.replaced is None:
            return self
        replaced = self.replaced.select(np.isin(self.replaced.item, self.item))
        return replace(self._joined(replaced), replaced=None)

    def apply_final_labels(self) -> "Labels":
        """With each final label in place of the other votes on its item."""
        is_final = final_label_mask(self.table)[self.row]
        if not is_final.any():
            return self
        replaced = np.isin(self.item, self.item[is_final]) & ~is_final
        return replace(self.select(~replaced), replaced=self.select(replaced))

    def recoded(self, outcome: Outcome, recode: Callable[[Floats], Floats]) -> "Labels":
        """The same votes as values of another outcome."""
        replaced = self.replaced and self.replaced.recoded(outcome, recode)
        return replace(self, outcome=outcome, value=recode(self.value), replaced=replaced)

    @cached_property
    def merged(self) -> Floats:
        """Each item's votes as one label, or NaN if it has none."""
        return self.outcome.aggregate(self.item, self.value, self.n_items)

    @cached_property
    def held_out(self) -> Bools:
        """Which votes must be kept from tuning: all those on an item that has one such."""
        return np.isin(self.item, self.item[self.split != TUNE])

    def votes_on(self, items: Ints) -> tuple[Ints, Ints]:
        """The votes on some items, and for each vote its item's position among them."""
        first, past = self.item.searchsorted(items), self.item.searchsorted(items, "right")
        position = np.arange(len(items)).repeat(past - first)
        nth = np.arange(len(position)) - position.searchsorted(position)
        return first[position] + nth, position

    def select(self, keep: Bools | Ints) -> "Labels":
        """Some of the votes."""
        return replace(
            self,
            item=self.item[keep],
            annotator=self.annotator.take(keep),
            value=self.value[keep],
            split=self.split[keep],
            row=self.row[keep],
        )

    def with_overrides(self, items: Ints, values: Floats) -> "Labels":
        """With one vote on each of these items, in place of all that they have."""
        kept, n = self.select(~np.isin(self.item, items)), len(items)
        annotator = np.resize(self.annotator.codes, n) if len(self.item) else np.zeros(n, np.intp)
        new = replace(
            kept,
            item=items,
            annotator=CodedColumn(annotator, kept.annotator.names),
            value=values,
            split=np.full(n, HOLDOUT),
            row=np.zeros(n, np.intp),
        )
        return replace(kept._joined(new), skipped=np.setdiff1d(self.skipped, items))

    def _joined(self, other: "Labels") -> "Labels":
        annotator = np.append(self.annotator.codes, other.annotator.codes)
        joined = replace(
            self,
            item=np.append(self.item, other.item),
            annotator=CodedColumn(annotator, self.annotator.names),
            value=np.append(self.value, other.value),
            split=np.append(self.split, other.split),
            row=np.append(self.row, other.row),
        )
        return joined.select(np.argsort(joined.item, kind="stable"))


def answered_rows(table: Table) -> Bools:
    """Which rows of a table hold a label or a skip."""
    label = table.coded("label")
    filled: Bools = np.array([text.lower() not in EMPTY for text in label.names], bool)[label.codes]
    return filled
