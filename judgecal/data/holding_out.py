"""Hold out a share of the labels, by a rule that gives each task the same side in every file."""

import hashlib
from dataclasses import replace

import numpy as np

from judgecal.checks import proportion
from judgecal.data.dataset import Dataset
from judgecal.data.label_origins import HOLDOUT, TUNE
from judgecal.messages import InputError


def stable_uniform(name: str) -> float:
    """A number from 0 to 1 that is as good as random, and never changes for a name."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:6]) / 2**48


def with_holdout(data: Dataset, share: float | str | None) -> Dataset:
    """The data with the labels of this share of its tasks, or of its clusters, held out."""
    if share is None:
        return data
    limit, labels, table = proportion(share, "`holdout`", 0.01, 0.99), data.labels, data.items.table
    if labels.held_out.any():
        raise InputError(f"{labels.table.name} holds some labels out already. Leave out `holdout`.")
    if table.has_positional_ids:
        raise InputError(
            f"`holdout` goes by each task's id, and {table.name} has none. Add one, or name the "
            "column that tells the rows apart with `source(columns={'task': 'NAME'})`."
        )
    names = table.coded("cluster").names if "cluster" in table else data.items.task.names
    units, position = np.unique(data.items.cluster[labels.item], return_inverse=True)
    is_held = np.array([stable_uniform(names[unit]) < limit for unit in units.tolist()], bool)
    return replace(data, labels=replace(labels, split=np.where(is_held[position], HOLDOUT, TUNE)))
