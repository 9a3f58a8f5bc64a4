"""Training and recalibration of models, and the pipeline study."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tbmodel.api.loading import BundleSource, load
from tbmodel.api.notices import NoticeCallback, emit_cohort_notices, emit_notices
from tbmodel.api.options import format_command_line, validate_options, validate_rule
from tbmodel.artifacts.bundle import Bundle
from tbmodel.artifacts.bundle_file import validate_bundle_output_path
from tbmodel.artifacts.provenance import Provenance
from tbmodel.artifacts.study import Study
from tbmodel.data.cohort.cohort import Cohort
from tbmodel.data.readers.register import read_cohort
from tbmodel.data.schema.column_map import ColumnMap, ColumnMapSource, load_column_map
from tbmodel.errors import InputError, UnknownNameError, format_parameter
from tbmodel.evaluation.performance import ThresholdRule
from tbmodel.language import _, ngettext
from tbmodel.paths import resolve_model_path
from tbmodel.reporting.model.study_tables import REPORT_FILES
from tbmodel.storage.files import check_output_file, check_output_is_not_input
from tbmodel.tables.reader import TableSource
from tbmodel.training.parallel import ParallelConfig
from tbmodel.training.pipelines import build_fitter
from tbmodel.training.recalibration import update_bundle
from tbmodel.training.trainer import TrainingConfig, build_provenance, train_bundle, validate_training_dataset
from tbmodel.validation.external_validation import read_validation_cohort

ProgressCallback = Callable[[str, int, int], object] | None
LEAVE_OUT_SCHEMES = ("district", "period")
DRUG_RESULT_OPTIONS = ("international", "local", "none")


def build_parallel_config(
    jobs: int, notify: NoticeCallback, scheduler: str | None = None, progress: ProgressCallback = None
) -> ParallelConfig:
    """Return the configuration for `jobs` processes. Raise InputError if `jobs` is 0."""
    if jobs == 0:
        message = _("%(parameter)s must be at least 1, or -1 for all cores; got 0.")
        raise InputError(message % {"parameter": format_parameter("jobs")})
    return ParallelConfig(jobs, notify is not None, scheduler, progress)


def build_command_provenance(
    arguments: list[str],
    cohort: Cohort,
    columns: ColumnMapSource,
    column_map: ColumnMap,
    options: dict[str, object],
    seed: int,
) -> Provenance:
    """Return the provenance of `cohort`, with the command line that reproduces the call."""
    ignored_headers = column_map.ignore[len(load_column_map(columns).ignore) :]
    ignore_options = [token for header in ignored_headers for token in ("--ignore", header)]
    command = format_command_line([*arguments, cohort.file_name, *ignore_options], {"columns": columns}, options)
    return build_provenance(cohort, column_map, command, seed)


def _finalize_bundle(bundle: Bundle, output_path: str | Path | None, notify: NoticeCallback) -> Bundle:
    """Emit the training warnings of `bundle`, save it if `output_path` is given, and return it."""
    if failure_count := bundle.resampling.failure_count:
        message = ngettext(
            "%d resample failed and was left out.", "%d resamples failed and were left out.", failure_count
        )
        emit_notices(notify, message % failure_count)
    if bundle.model.slope == 0:
        message = _("The model ranks these patients no better than chance, so it gives everyone the same risk.")
        emit_notices(notify, message)
    if output_path is not None:
        bundle.save(output_path)
    return bundle


def train(
    register: TableSource,
    out: str | Path | None = None,
    *,
    columns: ColumnMapSource = None,
    ignore: str | Sequence[str] = (),
    pipeline: str = "auto",
    features: int = 12,
    drug_results: str = "international",
    trade_off: float | None = None,
    rule: ThresholdRule = "calibrated",
    bootstraps: int = 200,
    cv_repeats: int | None = None,
    leave_out: str | None = None,
    seed: int = 0,
    jobs: int = -1,
    notify: NoticeCallback = None,
    progress: ProgressCallback = None,
) -> Bundle:
    """Fit a model to a register, and estimate its performance by resampling.

    Parameters
    ----------
    register : DataFrame, str or Path
        RR-TB patients with FLQ results, as a DataFrame or a CSV, TSV, Excel or OpenDocument file.
    out : str or Path, optional
        Directory, or file ending in `.tbmodel`, in which to save the bundle. By default it is not saved.
    columns : str, Path or dict, optional
        Column map: a TOML file, the name of a shipped map, or a dict with the same keys.
    ignore : str or list of str, optional
        Headers or sheets to clear as a whole: they are neither read nor reviewed.
    pipeline : str, default "auto"
        "auto", or one of the paper's pipelines: "lr-rfe", "lr-l1", "lr-pi", "nn-pi", "rf-rfe" or "rf-pi".
    features : int, default 12
        Number of features that the paper's pipelines select.
    drug_results : {"international", "local", "none"}, default "international"
        How the other drugs' results enter: with the international effects as their prior (only in "auto"), from this
        register alone, or not at all.
    trade_off : float, optional
        The programme's λ, in [0, 10], to store in the bundle.
    rule : {"calibrated", "optimism-corrected"}, default "calibrated"
        Threshold rule to store in the bundle.
    bootstraps : int, default 200
        Number of bootstrap samples, in [2, 5000].
    cv_repeats : int, optional
        Number of repeats of 5-fold cross-validation. The default is higher for a smaller register.
    leave_out : {"district", "period"}, optional
        Also validate on held-out districts, or on the held-out latest years.
    seed : int, default 0
        Seed of every random number generator.
    jobs : int, default -1
        Number of processes, or -1 for all cores. It does not affect the result.
    notify : callable, optional
        Called with each notice as a string, for example `print`. By default notices are discarded.
    progress : callable, optional
        Called after each step as `progress(stage, completed_steps, total_steps)`.

    Returns
    -------
    Bundle
        The fitted model with its performance and provenance.

    Raises
    ------
    InputError
        If the register, the column map, `out` or another parameter is invalid.
    TrainingError
        If the register has insufficient data to fit a model.

    Examples
    --------
    >>> bundle = tbmodel.train(tbmodel.simulate(300, seed=1), bootstraps=10, cv_repeats=1, jobs=1)
    >>> bundle.summary()["patients"]
    300
    """
    options = validate_options(
        pipeline=pipeline,
        features=None if pipeline == "auto" else features,
        drug_results=None if drug_results == DRUG_RESULT_OPTIONS[0] else drug_results,
        trade_off=trade_off,
        rule=validate_rule(rule),
        bootstraps=bootstraps,
        cv_repeats=cv_repeats,
        leave_out=leave_out,
        seed=seed,
    )
    if leave_out is not None and leave_out not in LEAVE_OUT_SCHEMES:
        raise UnknownNameError("leave_out", leave_out, LEAVE_OUT_SCHEMES)
    if drug_results not in DRUG_RESULT_OPTIONS:
        raise UnknownNameError("drug_results", drug_results, DRUG_RESULT_OPTIONS)
    build_fitter(pipeline)  # raises for an unknown name before the register is read
    parallel_config = build_parallel_config(jobs, notify, progress=progress)
    column_map = load_column_map(columns, ignore)
    if out is not None:
        validate_bundle_output_path(Path(out))
    cohort = read_cohort(register, column_map, use_results=drug_results != "none")
    emit_cohort_notices(notify, cohort)
    training_config = TrainingConfig(
        pipeline, features, trade_off, rule, bootstraps, cv_repeats, leave_out, drug_results == "international"
    )
    provenance = build_command_provenance(["train"], cohort, columns, column_map, options, seed)
    return _finalize_bundle(train_bundle(cohort, training_config, provenance, parallel_config), out, notify)


def update(
    bundle: BundleSource,
    register: TableSource,
    out: str | Path | None = None,
    *,
    columns: ColumnMapSource = None,
    ignore: str | Sequence[str] = (),
    trade_off: float | None = None,
    bootstraps: int = 200,
    seed: int = 0,
    jobs: int = -1,
    notify: NoticeCallback = None,
    progress: ProgressCallback = None,
) -> Bundle:
    """Recalibrate a model to a new register, preserving its ranking of patients.

    Parameters
    ----------
    bundle : Bundle, str or Path
        A bundle, its directory or `.tbmodel` file, or the name of a shipped model: "international", "moldova",
        "demo" or "demo-network".
    register : DataFrame, str or Path
        RR-TB patients with FLQ results, as a DataFrame or a CSV, TSV, Excel or OpenDocument file.
    out : str or Path, optional
        Directory, or file ending in `.tbmodel`, in which to save the bundle. By default it is not saved.
    columns : str, Path or dict, optional
        Column map: a TOML file, the name of a shipped map, or a dict with the same keys.
    ignore : str or list of str, optional
        Headers or sheets to clear as a whole: they are neither read nor reviewed.
    trade_off : float, optional
        The programme's λ, in [0, 10], to store in the new bundle. Defaults to that of `bundle`.
    bootstraps : int, default 200
        Number of bootstrap samples, in [2, 5000].
    seed : int, default 0
        Seed of every random number generator.
    jobs : int, default -1
        Number of processes, or -1 for all cores. It does not affect the result.
    notify : callable, optional
        Called with each notice as a string, for example `print`. By default notices are discarded.
    progress : callable, optional
        Called after each step as `progress(stage, completed_steps, total_steps)`.

    Returns
    -------
    Bundle
        A new bundle whose `provenance.parent` is the version of `bundle`.

    Raises
    ------
    BundleError
        If the bundle is missing, corrupted or in an unsupported format.
    InputError
        If the register, the column map, `out` or another parameter is invalid.
    TrainingError
        If the register has insufficient data to fit a model.

    Examples
    --------
    >>> register = tbmodel.simulate(600, seed=2, prevalence=0.4)
    >>> updated = tbmodel.update("demo", register, bootstraps=10, jobs=1)
    >>> updated.provenance.parent == tbmodel.load("demo").version
    True
    """
    options = validate_options(trade_off=trade_off, bootstraps=bootstraps, seed=seed)
    parent = load(bundle)
    column_map = load_column_map(columns, ignore)
    if out is not None:
        parent_source = bundle if isinstance(bundle, Bundle) else resolve_model_path(bundle)
        check_output_is_not_input(Path(out), [parent_source])
        validate_bundle_output_path(Path(out))
    cohort = read_validation_cohort(parent, register, column_map)
    emit_cohort_notices(notify, cohort)
    provenance = build_command_provenance(["update", "PARENT"], cohort, columns, column_map, options, seed)
    parallel_config = build_parallel_config(jobs, notify, progress=progress)
    return _finalize_bundle(
        update_bundle(parent, cohort, trade_off, bootstraps, provenance, parallel_config), out, notify
    )


def study(
    register: TableSource,
    out: str | Path,
    *,
    columns: ColumnMapSource = None,
    ignore: str | Sequence[str] = (),
    features: int | None = None,
    bootstraps: int = 200,
    cv_repeats: int = 5,
    seed: int = 0,
    jobs: int = -1,
    scheduler: str | None = None,
    report: bool = True,
    notify: NoticeCallback = None,
) -> Study:
    """Repeat the paper's comparison of six pipelines, with "auto" as a seventh.

    Parameters
    ----------
    register : DataFrame, str or Path
        RR-TB patients with FLQ results, as a DataFrame or a CSV, TSV, Excel or OpenDocument file.
    out : str or Path
        Output directory. An interrupted study resumes from it.
    columns : str, Path or dict, optional
        Column map: a TOML file, the name of a shipped map, or a dict with the same keys.
    ignore : str or list of str, optional
        Headers or sheets to clear as a whole: they are neither read nor reviewed.
    features : int, optional
        Number of features that each pipeline selects. By default a range of counts is compared.
    bootstraps : int, default 200
        Number of bootstrap samples, in [2, 5000].
    cv_repeats : int, default 5
        Number of repeats of 5-fold cross-validation.
    seed : int, default 0
        Seed of every random number generator.
    jobs : int, default -1
        Number of processes, or -1 for all cores. It does not affect the result.
    scheduler : str, optional
        Address of a Dask cluster. It receives every patient's predictors and outcome.
    report : bool, default True
        Whether to write report.html and its tables.
    notify : callable, optional
        Called with each notice as a string, for example `print`. By default notices are discarded.

    Returns
    -------
    Study
        The performance of every candidate pipeline.

    Raises
    ------
    InputError
        If the register, the column map, `out` or another parameter is invalid.
    TrainingError
        If the register has insufficient data to fit a model.

    Examples
    --------
    >>> register = tbmodel.simulate(150, seed=1, prevalence=0.4)[["age", "sex", "flq"]]
    >>> study = tbmodel.study(register, "study", features=2, bootstraps=2, cv_repeats=1, jobs=1, report=False)
    >>> len(study.candidates)
    7
    """
    from tbmodel.training.study.runner import run_study  # imports scikit-learn, which `train` does not need

    options = validate_options(features=features, bootstraps=bootstraps, cv_repeats=cv_repeats, seed=seed)
    column_map = load_column_map(columns, ignore)
    if report:
        for file_name in REPORT_FILES:
            check_output_file(Path(out) / file_name, "study")
    cohort = read_cohort(register, column_map)
    emit_cohort_notices(notify, cohort)
    validate_training_dataset(cohort.dataset)
    provenance = build_command_provenance(["study"], cohort, columns, column_map, options, seed)
    parallel_config = build_parallel_config(jobs, notify, scheduler)
    result = run_study(cohort, provenance, Path(out), features, bootstraps, cv_repeats, parallel_config)
    if result.failure_count:
        message = ngettext(
            "%d step failed and was left out.", "%d steps failed and were left out.", result.failure_count
        )
        emit_notices(notify, message % result.failure_count)
    if report:
        from tbmodel.reporting.model.study_report import write_study_report  # Plotly is slow to import

        write_study_report(result, Path(out))
    return result
