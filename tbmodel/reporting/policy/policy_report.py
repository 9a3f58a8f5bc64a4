"""A policy comparison as plain text, for `tbmodel policy`."""

from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.comparison import PolicyComparison
from tbmodel.reporting.common import coverage, result_messages
from tbmodel.reporting.common.display_table import format_text_table
from tbmodel.reporting.common.model_messages import describe_setting_prevalence
from tbmodel.reporting.policy import policy_messages


def format_policy_report(model: AdjustedModel, comparison: PolicyComparison) -> list[str]:
    """Return the paragraphs that describe `comparison` and the setting of `model`. Some may be empty."""
    headline = policy_messages.build_policy_headline(comparison)
    return [
        f"{headline.context}: {headline.text}",
        policy_messages.describe_baseline_comparison(comparison),
        policy_messages.describe_treatment_threshold(comparison),
        policy_messages.describe_policy_scope(model, comparison),
        f"{describe_setting_prevalence(model)} {coverage.describe_setting_basis(model)}",
        result_messages.describe_knowledge_shares(model),
        format_text_table(result_messages.build_level_table(model, comparison.trade_off)),
        format_text_table(coverage.build_country_table(model.setting.country)),
    ]
