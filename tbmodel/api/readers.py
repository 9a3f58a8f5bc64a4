"""Python API for analysing a reader study. It needs no optional extra."""

from pathlib import Path

from tbmodel.api.notices import NoticeCallback, emit_notices
from tbmodel.data.schema.column_map import ColumnMapSource, load_column_map
from tbmodel.language import _
from tbmodel.tables.reader import TableSource
from tbmodel.xray.reader_study.report import write_report
from tbmodel.xray.reader_study.results import ReaderStudyResults, load_results


def report(
    answers: TableSource,
    out: str | Path | None = None,
    *,
    columns: ColumnMapSource = None,
    notify: NoticeCallback = None,
) -> ReaderStudyResults:
    """Compare readers' diagnostic accuracy with and without assistance.

    Parameters
    ----------
    answers : str, Path or DataFrame
        A study's directory, or a table with the columns reader, case, tb, assisted, answer and, optionally, algorithm.
    out : str or Path, optional
        Directory for report.html, overall.csv and by_reader.csv. By default nothing is written.
    columns : str, Path or dict, optional
        Column map: a TOML file, the name of a shipped map, or a dict with the same keys.
    notify : callable, optional
        Called with each notice, for example `print`. By default notices are discarded.

    Returns
    -------
    ReaderStudyResults
        The answers, with `metrics_by_reader`, `mean_metrics` and `assistance_effect`.

    Raises
    ------
    InputError
        If there are no answers, a reading is duplicated, or a case has conflicting `tb` labels.
    BundleError
        If `answers` is a directory without a readable study.

    Examples
    --------
    >>> results = report("answers.csv", "report")
    >>> Path("report/report.html").is_file()
    True
    """
    results = load_results(answers, load_column_map(columns))
    if out is not None:
        write_report(results, Path(out))
        emit_notices(notify, _("Wrote %s.") % (Path(out) / "report.html"))
    return results
