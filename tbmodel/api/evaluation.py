"""Evaluation of predictions, and external validation of a stored model."""

from collections.abc import Sequence
from typing import Any

from tbmodel.api.loading import BundleSource, MixSource, load_adjusted_model, load_local_mix
from tbmodel.api.notices import NoticeCallback, emit_cohort_notices
from tbmodel.artifacts.bundle import DEFAULT_TRADE_OFF
from tbmodel.data.schema.column_map import ColumnMapSource, load_column_map
from tbmodel.evaluation.performance import ThresholdRule
from tbmodel.model.drug_results import ResultMethod
from tbmodel.policies.setting import SOURCE_POPULATION_KEY
from tbmodel.recommendation.recommend import validate_trade_off
from tbmodel.tables.reader import TableSource
from tbmodel.validation.external_validation import validate_model
from tbmodel.validation.prediction_file import read_predictions
from tbmodel.validation.prediction_metrics import evaluate_predictions


def evaluate(table: TableSource, outcome: str, risk: str, trade_off: float = DEFAULT_TRADE_OFF) -> dict[str, Any]:
    """Compute the AUC, calibration and net benefit of predictions from any model.

    Parameters
    ----------
    table : DataFrame, str or Path
        One row per patient, with an outcome and a predicted risk.
    outcome : str
        Name of the outcome column. Its values are 1 or 0, yes or no, or R or S.
    risk : str
        Name of the risk column. Its values are in [0, 1].
    trade_off : float, default 2
        λ ≥ 0: the number of unnecessary DLM courses accepted for one additional effective regimen.

    Returns
    -------
    dict
        The metrics that `tbmodel evaluate --json` prints.

    Raises
    ------
    InputError
        If `table` cannot be read, lacks a named column or has invalid values, or `trade_off` is invalid.

    Examples
    --------
    >>> table = pd.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> tbmodel.evaluate(table, "y", "p")["auc"]
    0.75
    """
    return evaluate_predictions(read_predictions(table, outcome, risk), validate_trade_off(trade_off))


def validate(
    bundle: BundleSource,
    register: TableSource,
    trade_off: float | None = None,
    *,
    setting: str = SOURCE_POPULATION_KEY,
    method: ResultMethod | None = None,
    mix: MixSource = None,
    rule: ThresholdRule | None = None,
    columns: ColumnMapSource = None,
    ignore: str | Sequence[str] = (),
    notify: NoticeCallback = None,
) -> dict[str, Any]:
    """Validate a model on patients who were not in its training data.

    Parameters
    ----------
    bundle : Bundle, str or Path
        A bundle, its directory or `.tbmodel` file, or the name of a shipped model: "international", "moldova",
        "demo" or "demo-network".
    register : DataFrame, str or Path
        RR-TB patients with FLQ results, as a DataFrame or a CSV, TSV, Excel or OpenDocument file.
    trade_off : float, optional
        λ ≥ 0: the number of unnecessary DLM courses accepted for one additional effective regimen. Defaults to the
        bundle's.
    setting : str, optional
        Target population: "own" (the model's), "own:31/240" (the same, with new resistant/tested counts),
        "region:NAME", "31/240" (counts from another population), or a country. Defaults to "own".
    method : {"phenotype", "genotype"}, optional
        How the other drugs' results were obtained. By default either may be the case.
    mix : dict, DataFrame, str or Path, optional
        The percentages of local RR-TB patients who are resistant, such as `{"emb": 90, "pza": 54}`, or a register in
        which to count them.
    rule : {"calibrated", "optimism-corrected"}, optional
        Threshold rule: p* = 1/(1+λ), or the paper's optimum of the corrected curve. Defaults to the bundle's.
    columns : str, Path or dict, optional
        Column map: a TOML file, the name of a shipped map, or a dict with the same keys.
    ignore : str or list of str, optional
        Headers or sheets to clear as a whole: they are neither read nor reviewed.
    notify : callable, optional
        Called with each notice as a string, for example `print`. By default notices are discarded.

    Returns
    -------
    dict
        The metrics, and a verdict with its reason, as `tbmodel validate --json` prints them.

    Raises
    ------
    TbModelError
        If the bundle cannot be loaded, or an input or parameter is invalid.

    Examples
    --------
    >>> tbmodel.validate("demo", tbmodel.simulate(100, seed=5))["verdict"]
    'too few patients to tell'
    """
    model, trade_off = load_adjusted_model(bundle, trade_off, setting, rule, mix=load_local_mix(method, mix, columns))
    validation = validate_model(model, register, load_column_map(columns, ignore))
    emit_cohort_notices(notify, validation.cohort)
    return validation.build_summary(trade_off)
