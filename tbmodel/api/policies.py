"""Comparison of treatment policies in a setting."""

import pandas as pd

from tbmodel.api.loading import BundleSource, load_adjusted_model, require_setting
from tbmodel.api.notices import NoticeCallback, emit_notices
from tbmodel.api.options import validate_options
from tbmodel.evaluation.knowledge_levels import KnowledgeShares
from tbmodel.evaluation.performance import ThresholdRule
from tbmodel.policies.comparison import ProgrammeResources, compare_policies
from tbmodel.reporting.policy.policy_report import format_policy_report
from tbmodel.reporting.policy.policy_tables import build_policy_frame


def policy(
    bundle: BundleSource,
    trade_off: float | None = None,
    *,
    setting: str | None = None,
    rule: ThresholdRule | None = None,
    caseload: int | None = None,
    supply: float = 100,
    lpa: float | None = None,
    culture: float | None = None,
    notify: NoticeCallback = None,
) -> pd.DataFrame:
    """Compare the model with the baseline policies and with rapid testing, as the Policy page does.

    Parameters
    ----------
    bundle : Bundle, str or Path
        A bundle, its directory or `.tbmodel` file, or the name of a shipped model: "international", "moldova",
        "demo" or "demo-network".
    trade_off : float, optional
        λ ≥ 0: the number of unnecessary DLM courses accepted for one additional effective regimen. Defaults to the
        bundle's.
    setting : str, optional
        Target population: "own" (the model's), "own:31/240" (the same, with new resistant/tested counts),
        "region:NAME", "31/240" (counts from another population), or a country. Defaults to "own" or, if the model's
        data ended over three years ago, to its country. Without either, there is no risk.
    rule : {"calibrated", "optimism-corrected"}, optional
        Threshold rule: p* = 1/(1+λ), or the paper's optimum of the corrected curve. Defaults to the bundle's.
    caseload : int, optional
        RR-TB patients per year, at least 1. By default the counts are per 100 patients.
    supply : float, default 100
        DLM courses available per 100 patients, in [0, 100].
    lpa : float, optional
        Percentage of patients who have only a line-probe assay before their FLQ result.
    culture : float, optional
        Percentage who have first-line culture results before it. If this and `lpa` are both None, the model's own
        shares apply; otherwise None means 0.
    notify : callable, optional
        Called with each notice as a string, for example `print`. By default notices are discarded.

    Returns
    -------
    DataFrame
        One row per policy. The page's headline is passed to `notify`.

    Raises
    ------
    TbModelError
        If the bundle cannot be loaded, or an input or parameter is invalid.

    Examples
    --------
    >>> tbmodel.policy("moldova", 2.5, caseload=400).Policy.tolist()
    ['Use the model', 'FLQ for all', 'DLM for all', 'Rapid test for all']
    """
    validate_options(caseload=caseload, supply=supply, lpa=lpa, culture=culture)
    shares = KnowledgeShares.from_percentages(lpa, culture)
    model, trade_off = load_adjusted_model(bundle, trade_off, setting, rule, shares=shares)
    require_setting(model)
    comparison = compare_policies(model, trade_off, ProgrammeResources(dlm_supply=supply / 100))
    emit_notices(notify, *format_policy_report(model, comparison))
    return build_policy_frame(model, comparison, caseload)
