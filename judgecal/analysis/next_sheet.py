"""What a result records so that the `sample` command that it suggests runs and keeps the labels."""

from typing import TypedDict

from judgecal.data.texts import item_hashes
from judgecal.estimation.study import Study
from judgecal.ingest.text_columns import likeliest_columns


class NextSheetFields(TypedDict):
    """Fields of an audit, a comparison and a gate. `Audit` describes them."""

    labels_reusable: bool
    sheet_columns: dict[str, str]


def next_sheet_fields(study: Study) -> NextSheetFields:
    """The columns that only a sheet needs, and whether the labels can be matched to their texts."""
    items, labels = study.data.items, study.data.labels.table
    can_label_more = len(study.labelled_items) < len(study.items)
    columns = likeliest_columns(items) if can_label_more else {}
    if "text_hash" in items.table or (study.covariates.outputs and "output" not in items.table):
        columns = {role: name for role, name in columns.items() if role == "task"}
    has_texts = "output" in labels and item_hashes(items) is not None
    will_have_texts = "output" in columns and labels.name == items.table.name
    is_reusable = study.has_one_random_sample and (has_texts or will_have_texts)
    return {"labels_reusable": is_reusable, "sheet_columns": columns}
