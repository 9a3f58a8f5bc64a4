"""Recommendations for one patient or a list of patients."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tbmodel.api.loading import BundleSource, MixSource, load_adjusted_model, load_local_mix
from tbmodel.api.notices import NoticeCallback, emit_notices
from tbmodel.data.parsing.patients import PatientInputs
from tbmodel.data.schema.column_map import ColumnMapSource, load_column_map
from tbmodel.evaluation.performance import ThresholdRule
from tbmodel.guideline.loader import load_guideline
from tbmodel.language import _, format_count
from tbmodel.model.drug_results import ResultMethod
from tbmodel.planning.assumptions import Aim, Assumptions
from tbmodel.planning.ranking import compute_test_ranks
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.default_setting import describe_missing_setting
from tbmodel.recommendation.patient_assessment import assess_patient
from tbmodel.recommendation.patient_list import score_patient_list
from tbmodel.recommendation.recommend import Recommendation, RecommendationBatch
from tbmodel.reporting.common import coverage
from tbmodel.reporting.common.formatting import format_percent
from tbmodel.reporting.patient.list_view import build_list_notices, build_result_table, count_by_category
from tbmodel.tables.reader import TableSource


def recommend(
    bundle: BundleSource,
    patient: PatientInputs,
    trade_off: float | None = None,
    *,
    setting: str | None = None,
    method: ResultMethod | None = None,
    mix: MixSource = None,
    rule: ThresholdRule | None = None,
    regimen: str | None = None,
    clinical: str | Path | None = None,
) -> Recommendation:
    """Compute the recommendation for one patient, as the Patient page does.

    Parameters
    ----------
    bundle : Bundle, str or Path
        A bundle, its directory or `.tbmodel` file, or the name of a shipped model: "international", "moldova",
        "demo" or "demo-network".
    patient : dict
        Values by standard column name; None means unknown. A measurement takes a number, or text with its unit, such
        as "75 g/L". `medicines` and `allergies` take text or a list of names.
    trade_off : float, optional
        λ ≥ 0: the number of unnecessary DLM courses accepted for one additional effective regimen. Defaults to the
        bundle's.
    setting : str, optional
        Target population: "own" (the model's), "own:31/240" (the same, with new resistant/tested counts),
        "region:NAME", "31/240" (counts from another population), or a country. Defaults to "own" or, if the model's
        data ended over three years ago, to its country. Without either, there is no risk.
    method : {"phenotype", "genotype"}, optional
        How the other drugs' results were obtained. By default either may be the case.
    mix : dict, DataFrame, str or Path, optional
        The percentages of local RR-TB patients who are resistant, such as `{"emb": 90, "pza": 54}`, or a register in
        which to count them.
    rule : {"calibrated", "optimism-corrected"}, optional
        Threshold rule: p* = 1/(1+λ), or the paper's optimum of the corrected curve. Defaults to the bundle's.
    regimen : str, optional
        Key of the planned regimen in the clinical file, for patients who have none. By default, the first open one.
    clinical : str or Path, optional
        TOML file of a programme's regimens, rules and cautions. Defaults to the shipped file.

    Returns
    -------
    Recommendation
        The `status`, `action`, `regimen`, `drugs` and their `prescription`; the `risk` and the FLQ or DLM `choice`;
        and each regimen's `eligibility`, with reason codes.

    Raises
    ------
    TbModelError
        If the bundle cannot be loaded, or an input or parameter is invalid.

    Examples
    --------
    >>> patient = {"age": 27, "previously_treated": "yes", "emb": "R", "pza": "R"}
    >>> tbmodel.recommend("international", patient, 2.5, setting="MDA").choice
    'DLM'
    >>> tbmodel.recommend("moldova", {"age": 27, "allergies": ["pretomanid"]}).preferred_regimen
    'bdllfxc'
    """
    model, trade_off = load_adjusted_model(bundle, trade_off, setting, rule, mix=load_local_mix(method, mix))
    guideline = load_guideline(clinical)
    assessment = assess_patient(model, guideline, patient, guideline.resolve_regimen_key(regimen))
    return assessment.scored_patients.recommend_treatment(trade_off)[0]


def _describe_model(model: AdjustedModel) -> list[str]:
    if not model.has_setting:
        return [describe_missing_setting(model.bundle)]
    fields = {
        "model": model.bundle.label,
        "setting": model.setting_name,
        "share": format_percent(model.prevalence.value),
    }
    return [
        _("Model: %(model)s. Setting: %(setting)s, %(share)s FLQ-resistant.") % fields,
        coverage.describe_setting_basis(model),
    ]


def predict_with_recommendations(
    bundle: BundleSource,
    patients: TableSource,
    trade_off: float | None = None,
    *,
    setting: str | None = None,
    method: ResultMethod | None = None,
    mix: MixSource = None,
    rule: ThresholdRule | None = None,
    columns: ColumnMapSource = None,
    ignore: str | Sequence[str] = (),
    regimen: str | None = None,
    clinical: str | Path | None = None,
    intervals: bool = False,
    ignore_results: bool = False,
    aim: Aim | None = None,
    notify: NoticeCallback = None,
) -> tuple[pd.DataFrame, RecommendationBatch]:
    """Return the table of `predict`, with categorical columns, and the Recommendation of each of its rows."""
    model, trade_off = load_adjusted_model(bundle, trade_off, setting, rule, mix=load_local_mix(method, mix, columns))
    guideline = load_guideline(clinical)
    regimen_key = guideline.resolve_regimen_key(regimen)
    column_map = load_column_map(columns, ignore)
    scored_list = score_patient_list(
        model, guideline, regimen_key, patients, column_map, use_results=not ignore_results
    )
    recommendations = scored_list.scored_patients.recommend_treatment(trade_off)

    category_counts = count_by_category(recommendations)
    emit_notices(
        notify,
        *_describe_model(model),
        *scored_list.review_notices,
        *scored_list.notices,
        *(f"{format_count(count)} {label}" for label, (_tone, count) in category_counts.items() if count),
        *build_list_notices(recommendations),
    )

    test_ranks = compute_test_ranks(recommendations, Assumptions(aim=aim)) if aim else None
    table = build_result_table(scored_list, recommendations, intervals, test_ranks)
    if isinstance(patients, pd.DataFrame):
        # pandas aligns on the index, so a different one would assign results to the wrong patients.
        table.index = patients.index.set_names([None] * patients.index.nlevels)
    return table, recommendations


def predict(
    bundle: BundleSource,
    patients: TableSource,
    trade_off: float | None = None,
    *,
    setting: str | None = None,
    method: ResultMethod | None = None,
    mix: MixSource = None,
    rule: ThresholdRule | None = None,
    columns: ColumnMapSource = None,
    ignore: str | Sequence[str] = (),
    regimen: str | None = None,
    clinical: str | Path | None = None,
    intervals: bool = False,
    ignore_results: bool = False,
    aim: Aim | None = None,
    notify: NoticeCallback = None,
) -> pd.DataFrame:
    """Compute the risk and the recommendation for each patient in a list.

    Parameters
    ----------
    bundle : Bundle, str or Path
        A bundle, its directory or `.tbmodel` file, or the name of a shipped model: "international", "moldova",
        "demo" or "demo-network".
    patients : DataFrame, str or Path
        One row per patient, as a DataFrame or a CSV, TSV, Excel or OpenDocument file.
    trade_off : float, optional
        λ ≥ 0: the number of unnecessary DLM courses accepted for one additional effective regimen. Defaults to the
        bundle's.
    setting : str, optional
        Target population: "own" (the model's), "own:31/240" (the same, with new resistant/tested counts),
        "region:NAME", "31/240" (counts from another population), or a country. Defaults to "own" or, if the model's
        data ended over three years ago, to its country. Without either, there is no risk.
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
    regimen : str, optional
        Key of the planned regimen in the clinical file, for patients who have none. By default, the first open one.
    clinical : str or Path, optional
        TOML file of a programme's regimens, rules and cautions. Defaults to the shipped file.
    intervals : bool, default False
        Whether to add the 95% interval of each risk, which is slower.
    ignore_results : bool, default False
        Whether to score patients as if their FLQ results were unknown.
    aim : {"regimen", "find"}, optional
        If given, add the column `test_rank`: the testing priority for choosing the drug of a longer regimen, or for
        detecting resistance.
    notify : callable, optional
        Called with each notice as a string, for example `print`. By default notices are discarded.

    Returns
    -------
    DataFrame
        One row per input row, in order, with the risk, recommendation and status: see docs/formats.md. If
        `patients` is a DataFrame, the result has its index.

    Raises
    ------
    TbModelError
        If the bundle cannot be loaded, or an input or parameter is invalid.

    Examples
    --------
    >>> patients = pd.DataFrame({"age": [60, 34], "previously_treated": "no", "flq": ["", "R"]})
    >>> tbmodel.predict("moldova", patients, 2).recommendation.tolist()
    ['FLQ', 'DLM']
    """
    table, _recommendations = predict_with_recommendations(
        bundle,
        patients,
        trade_off,
        setting=setting,
        method=method,
        mix=mix,
        rule=rule,
        columns=columns,
        ignore=ignore,
        regimen=regimen,
        clinical=clinical,
        intervals=intervals,
        ignore_results=ignore_results,
        aim=aim,
        notify=notify,
    )
    categorical_columns = table.select_dtypes("category").columns
    return table.astype(dict.fromkeys(categorical_columns, str))
