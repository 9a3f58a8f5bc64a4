"""The model card and the external validation report, as HTML documents."""

import datetime

from tbmodel.artifacts.bundle import Bundle
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.default_setting import get_source_setting
from tbmodel.reporting.common.html import render_template
from tbmodel.validation.external_validation import ExternalValidation


def render_validation_report(validation: ExternalValidation, trade_off: float) -> str:
    """Render the verdict and metrics of `validation` at `trade_off` as a standalone HTML document."""
    return render_template(
        "validation.html",
        validation=validation,
        model=validation.model,
        cohort=validation.cohort,
        metrics=validation.compute_metrics(trade_off),
        trade_off=trade_off,
        date=datetime.date.today(),
    )


def render_model_card(bundle: Bundle, guideline: ClinicalGuideline) -> str:
    """Render the TRIPOD+AI model card of `bundle`, in its source population, as a standalone HTML document."""
    model = AdjustedModel(bundle, get_source_setting(bundle), bundle.rule)
    return render_template("model_card.html", bundle=bundle, model=model, guideline=guideline)
