"""A sheet, or its journal, as a table of labels."""

import numpy as np
import pandas as pd

from judgecal.io.journal import journal_of
from judgecal.io.sheets import DRAWN, is_sheet, keys_of
from judgecal.io.table import Table
from judgecal.io.words import as_list
from judgecal.messages import InputError, Notice, count

SLOTS = {"first": "a", "second": "b", "1": "a", "2": "b"}


def as_labels(table: Table) -> Table:
    """A label table with a row for each output. Any other table is returned as it is."""
    if not is_sheet(table):
        return table
    table.require("label")
    if "time" in table:  # In a journal, an annotator's last word on a row stands.
        events = table.frame.reset_index(drop=True).sort_values("time", kind="stable")
        table = table.take(np.sort(events.drop_duplicates(["key", "annotator"], keep="last").index))
    keys, every = keys_of(table), np.arange(len(table))
    labels, annotators, sources, notes = (
        table.texts(name, every) for name in ("label", "annotator", "label_source", "note")
    )
    if not any(labels) and journal_of(table.name).is_file() and "time" not in table:
        raise InputError(
            f"{table.name} holds no label. Those from the labelling page are in "
            f"{journal_of(table.name)}: give that file."
        )
    categories = as_list(dict.fromkeys(name for key in keys for name in key.categories))
    rows, places = [], []
    for key, label, annotator, source, note, place in zip(
        keys, labels, annotators, sources, notes, table.frame.index, strict=True
    ):
        for member, (run, *agents) in enumerate(key.members):
            sides = ["agent"] if len(agents) == 1 else ["agent_a", "agent_b"]
            row: dict[str, object] = {"task": key.task, **dict(zip(sides, agents, strict=True))}
            row |= {"run": run} if run else {}
            row |= {"criterion": key.criterion} if key.criterion else {}
            row |= {
                "annotator": annotator or ("second" if key.copy == 2 else ""),
                "label": SLOTS.get(label.lower(), label) if len(agents) == 2 else label,
                "label_source": source,
                "note": note,
                "split": "holdout" if key.held_out else "",
                "text_hash": key.text_hash,
                "label_scale": "{:g} to {:g}".format(*key.scale) if key.scale else "",
                "label_categories": categories,
                DRAWN: key.drawn(member),
            }
            rows.append(row)
            places.append(place)
    notices = [*table.notices]
    if "time" not in table and 0 < (blank := labels.count("")) < len(labels):
        message = (
            f"Not labelled yet: {count(blank, 'row')} of {table.name}. That is safe if they were "
            "not passed over for being hard. Write skip in those that were."
        )
        notices.append(Notice("half_done", message))
    return Table(table.name, pd.DataFrame(rows, index=places), table.row_word, tuple(notices))
