"""A row of verdicts may hold an object for each arm, while the labels have a row for each."""

import re
from dataclasses import replace

import pandas as pd

from judgecal.io.readings.keys import id_columns
from judgecal.io.table import Table
from judgecal.messages import listing, quoted


def with_a_row_for_each_arm(judged: Table, labelled: Table) -> Table:
    """If the labels' ids are such as `q1::old` and `q1::new`, and a row has `old` and `new`."""
    objects = list(dict.fromkeys(key.split(".")[0] for key in judged.columns if "." in key))
    if len(objects) < 2:
        return judged
    ours, theirs = (id_columns(table, {})[:1] for table in (judged, labelled))
    if not (ours and theirs):
        return judged
    [key], ids = ours, labelled.coded(theirs[0]).names
    endings = _endings(ids, set(judged.coded(key).names), objects)
    if len(endings) < 2:
        return judged

    shared = [column for column in judged.columns if column.split(".")[0] not in endings]
    spelled = {column: judged.original_names[column] for column in shared}
    frames = []
    for arm, ending in endings.items():
        own = {c: c.partition(".")[2] for c in judged.columns if c.startswith(f"{arm}.")}
        own = {old: old if new in shared else new for old, new in own.items()}
        spelled |= {new: judged.original_names[old][-len(new) :] for old, new in own.items()}
        frame = judged.frame[[*shared, *own]].rename(columns=own)
        frames.append(frame.assign(**{key: [i + ending for i in judged.coded(key).texts()]}))
    message = (
        f"In {judged.name}, {listing(map(quoted, endings))} are a row each, as the ids in "
        f"{labelled.name} end in those names."
    )
    return replace(judged, frame=pd.concat(frames), original_names=spelled).with_notice("columns", message)


def _endings(ids: list[str], known: set[str], objects: list[str]) -> dict[str, str]:
    """For each arm, what the labels' ids add to the verdicts'. Empty unless most add one."""
    if not known.isdisjoint(ids):
        return {}
    composed = re.compile(rf"(.+?)([\W_]{{1,3}}({'|'.join(map(re.escape, objects))}))", re.I)
    matches = [match for match in map(composed.fullmatch, ids) if match and match[1] in known]
    if 2 * len(matches) <= len(ids):
        return {}
    return {match[3].lower(): match[2] for match in matches}
