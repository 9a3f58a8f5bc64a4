"""The printable policy brief."""

import datetime

from tbmodel.language import _
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.comparison import PolicyComparison
from tbmodel.reporting.common.html import render_with_plotly
from tbmodel.reporting.common.labels import format_basis_label
from tbmodel.reporting.policy import policy_figures


def render_policy_brief(model: AdjustedModel, comparison: PolicyComparison) -> str:
    """Render `comparison` as a standalone HTML document, with the gain curve and policy map of `model`."""
    gains = {format_basis_label(_("Model"), "out_of_sample"): model.gain}
    gain_figure = policy_figures.plot_gain(gains, comparison.trade_off)
    policy_map_figure = policy_figures.plot_best_policy_map(model, comparison)
    return render_with_plotly(
        "brief.html",
        model=model,
        comparison=comparison,
        gain_figure=gain_figure.update_layout(height=290, width=680),
        policy_map_figure=policy_map_figure.update_layout(height=290, width=680),
        date=datetime.date.today(),
    )
