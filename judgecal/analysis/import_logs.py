"""`import_logs`: convert other tools' logs, or tables in any format, into judgecal's tables."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from judgecal.ingest.mapping import WIDE_PREFIX
from judgecal.ingest.project import ProjectSource
from judgecal.ingest.tables import check_stated_columns, combine_files, read_parts
from judgecal.io import logs
from judgecal.io.formats import read_plain_table
from judgecal.io.in_memory import TableData
from judgecal.io.input_index import NOT_ALIGNED, with_input_index
from judgecal.io.logs.arena_hard import UNNAMED_BASELINE, UNNAMED_BASELINE_REMARK
from judgecal.io.logs.log import Log
from judgecal.io.output_file import check_not_an_input, describe_contents, output_files
from judgecal.io.sources import Source, as_source
from judgecal.io.table import Table
from judgecal.io.verdict_columns import ID_COLUMNS, is_annotation_column
from judgecal.io.write import check_table_suffix
from judgecal.messages import InputError, listing, quoted
from judgecal.results.base import ResultFrame, with_missing_values
from judgecal.results.provenance import recorded
from judgecal.results.summaries import ImportSummary


@recorded("files")
def import_logs(
    *files: TableData | Source,
    output: str | PathLike[str] | None = None,
    outputs: str | PathLike[str] | None = None,
    baseline: str | None = None,
    force: bool = False,
    project: ProjectSource | None = None,
) -> ResultFrame[ImportSummary]:
    """Convert logs to one table.

    Args:
        files: Logs of one tool, tables, folders of either, or what a platform's client returns.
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
    sources = list(map(as_source, files))
    paths = [Path(each.data) for each in sources if not isinstance(each.data, pd.DataFrame)]
    _check_destinations([Path(path) for path in (output, outputs) if path], paths)

    source = sources[0]
    parts = [
        part for each in sources for part in read_parts(replace(source, data=each.data), "verdicts")
    ]
    name = listing(paths, 2) if paths else parts[0].name
    log = Log("Table", name)
    if all(isinstance(part, Log) for part in parts):
        log = logs.combine(name, [part for part in parts if isinstance(part, Log)], source)
        parts, source = [log], source.without(*log.used_roles)
    table = combine_files(name, parts, source, "verdicts")
    check_stated_columns(source, table, {})
    table.require("task")
    frame = _to_frame(table, baseline)

    frames, kinds = {}, {}
    if output:
        frames[Path(output)], kinds[Path(output)] = frame, "imported table"
    if outputs:
        texts = _to_frame(combine_files(name, parts, source, "outputs"), baseline)
        frames[Path(outputs)], kinds[Path(outputs)] = texts, "imported outputs"
    files_to_write = output_files(
        kinds, force=force, would_lose=lambda path: _lost_annotation(frames[path], path)
    )
    for path, file in files_to_write.items():
        file.write_frame(frames[path])

    if baseline:
        log.remarks = [remark for remark in log.remarks if remark is not UNNAMED_BASELINE_REMARK]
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
    if len(parts) == 1 and isinstance(parts[0], Table):
        frame = with_input_index(frame, table, table.frame.index)
    else:
        frame.attrs[NOT_ALIGNED] = True
    return ResultFrame.of(with_missing_values(frame, "label"), summary)


def _check_destinations(destinations: list[Path], inputs: list[Path]) -> None:
    for i, path in enumerate(destinations):
        check_not_an_input(path, [*inputs, *destinations[:i]])
        check_table_suffix(path)


def _to_frame(table: Table, baseline: str | None) -> pd.DataFrame:
    """The table's cells, without the columns that were made long, and with the baseline named."""
    wide_columns = [column for column in table.columns if column.startswith(WIDE_PREFIX)]
    frame = table.frame.drop(columns=wide_columns).reset_index(drop=True)
    if not baseline:
        return frame
    return frame.replace({column: {UNNAMED_BASELINE: baseline} for column in ("agent", "agent_a")})


def _lost_annotation(new: pd.DataFrame, path: Path) -> str | None:
    """Describe a label or a note that an earlier import has and the new one lacks.

    The export that it came from may have been deleted since, so this may be its only copy.
    """
    earlier = read_plain_table(path)
    if earlier is None:
        return describe_contents(path)
    replacement = Table(earlier.name, new)
    ids = [column for column in ID_COLUMNS if column in earlier]
    for column in filter(is_annotation_column, earlier.columns):
        kept = set(_rows(replacement, [column, *ids]))
        for row in _rows(earlier, [column, *ids]):
            if row[0] and row not in kept:
                return f"{quoted(row[0])} in the column {quoted(column)}, which would be lost"
    return None


def _rows(table: Table, columns: list[str]) -> list[tuple[str, ...]]:
    rows = np.arange(len(table))
    return list(zip(*(table.texts(column, rows) for column in columns), strict=True))
