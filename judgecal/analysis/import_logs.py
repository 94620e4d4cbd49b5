"""Turn other tools' logs, or tables in any format, into our tables."""

from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import pandas as pd

from judgecal.ingest.mapping import WIDE_PREFIX
from judgecal.ingest.tables import combine_files, read_files
from judgecal.io import logs, losses
from judgecal.io.claims import claim, refuse_overwriting
from judgecal.io.logs.arena_hard import UNNAMED_BASELINE
from judgecal.io.logs.log import Log
from judgecal.io.sources import FilePath, Source
from judgecal.io.table import Table
from judgecal.io.write import check_table_suffix, write_frame
from judgecal.messages import InputError, listing
from judgecal.results.base import ResultFrame
from judgecal.results.provenance import recorded
from judgecal.results.summaries import ImportSummary


@recorded("files")
def import_logs(
    *files: FilePath | Source,
    output: str | PathLike[str] | None = None,
    outputs: str | PathLike[str] | None = None,
    baseline: str | None = None,
    force: bool = False,
) -> ResultFrame[ImportSummary]:
    """Convert logs to one table.

    Args:
        files: Logs of one tool, tables, or folders of either.
        output: Where to write the table too.
        outputs: Where to write the texts, as an outputs table. Pairs have theirs nowhere else.
        baseline: The name of the baseline, for an Arena-Hard log that lacks it.
        force: Replace `output` and `outputs` even if they hold more than an earlier import.

    Returns:
        The table. Its `summary` says what was read, used and skipped.

    Example:
        >>> _ = Path("graded.csv").write_text("question_id,score\\nq1,pass\\nq2,fail\\n")
        >>> table = judgecal.import_logs("graded.csv")
        >>> list(table.columns), table.summary.n_used
        (['task', 'verdict'], 2)
    """
    if not files:
        raise InputError("Name at least one log to import.")
    sources = [file if isinstance(file, Source) else Source(file) for file in files]
    paths, source = [Path(str(each.data)) for each in sources], sources[0]
    written = [Path(path) for path in (output, outputs) if path]
    for i, path in enumerate(written):
        refuse_overwriting(path, [*paths, *written[:i]])
        check_table_suffix(path)
    parts, name = read_files(paths, source, "verdicts"), listing(paths, 2)
    log = Log("Table", name)
    if all(isinstance(part, Log) for part in parts):
        log = logs.combine(name, [part for part in parts if isinstance(part, Log)], source)
        # It is settled already, so reading it as a table changes nothing more.
        parts, source = [replace(log, finalise=None)], source.without(*log.used_roles)
    table = combine_files(name, parts, source, "verdicts")
    table.require("task")
    frame = _named(table, baseline)
    tables = [(output, frame)] if output else []
    if outputs:
        tables.append((outputs, _named(combine_files(name, parts, source, "outputs"), baseline)))
    _write_all(tables, force)
    if baseline:
        log.remarks = [remark for remark in log.remarks if UNNAMED_BASELINE not in remark]
    summary = ImportSummary(
        tool=log.tool,
        output=str(output) if output else None,
        outputs=str(outputs) if outputs else None,
        holds=tuple(column for column in ("verdict", "label", "output") if column in table),
        n_read=len(table) + log.skipped.total(),
        n_used=len(table),
        skipped=dict(log.skipped),
        unscored=dict(log.unscored),
        account=log.summary if log.rows else f"{len(table):,} rows read and used.",
        warnings=tuple(notice for notice in table.notices if notice.code != "imported"),
    )
    return ResultFrame.of(frame, summary)


def _write_all(tables: list[tuple[FilePath, pd.DataFrame]], force: bool) -> None:
    """Write no table until each may be written."""
    targets = [claim(Path(path), partial(losses.to_import, t), force=force) for path, t in tables]
    for target, (_, table) in zip(targets, tables, strict=True):
        write_frame(target, table)


def _named(table: Table, baseline: str | None) -> pd.DataFrame:
    made_long = [column for column in table.columns if column.startswith(WIDE_PREFIX)]
    frame = table.frame.drop(columns=made_long).reset_index(drop=True)
    return (
        frame.replace({c: {UNNAMED_BASELINE: baseline} for c in ("agent", "agent_a")})
        if baseline
        else frame
    )
