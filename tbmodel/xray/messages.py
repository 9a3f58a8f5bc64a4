"""Translated text for X-ray results, models and site calibrations, shared by the page and the commands."""

import re

import numpy as np

from tbmodel.language import N_, _, ngettext
from tbmodel.reporting.common.display_table import format_text_table
from tbmodel.reporting.common.formatting import (
    add_percent_sign,
    find_distinguishing_precision,
    format_estimate,
    format_number,
    format_percent,
    format_percent_estimate,
)
from tbmodel.reporting.model.evidence_tables import build_metrics_table
from tbmodel.xray.artifacts import EvaluationResult, SiteCalibration, XrayModel
from tbmodel.xray.interpretation import Interpretation
from tbmodel.xray.schema import COVARIATES, FINDINGS
from tbmodel.xray.site_validation import (
    build_site_summary,
    classify_triage_result,
)

RESEARCH_ONLY_NOTICE = N_("For research only: not for diagnosis.")
# `XrayModel.source` is stored in English and used as a gettext key, so the next two constants register translations.
# This one must equal --source in the Makefile's xray-model target.
DEFAULT_MODEL_SOURCE = N_(
    "Trained on one hospital's images, with healthy controls only and no patient known to have HIV. Images from the "
    "National Library of Medicine, NIH, and Shenzhen No. 3 People's Hospital (Jaeger et al. 2014); findings and "
    "outlines by radiologists (Yang et al. 2022)."
)
# The value that the artifacts in models/ store.
PREVIOUS_MODEL_SOURCE = N_(
    "Trained on one hospital's images, with healthy controls only and no patient known to have HIV: other lung "
    "disease may read as TB. Images from the National Library of Medicine, NIH, and Shenzhen No. 3 People's Hospital "
    "(Jaeger et al. 2014); findings and outlines by radiologists (Yang et al. 2022)."
)
DEFAULT_SOURCE_TEMPLATE = N_("Trained on %s.")  # takes the manifest's file name; used if `source` is empty
VERDICT_MESSAGES = {
    "met": N_("WHO's triage target (90% sensitivity, 70% specificity) is met on these images."),
    "not met": N_("WHO's triage target (90% sensitivity, 70% specificity) is not met on these images."),
    "not established": N_(
        "WHO's triage target (90% sensitivity, 70% specificity) is not established on these images: both intervals "
        "must reach it."
    ),
}


def format_model_source(model: XrayModel) -> str:
    """Return the description of the model's training images, translated if a translation exists.

    The stored format has no field for the manifest's name, so a default description is matched against its template.
    """
    if match := re.fullmatch(DEFAULT_SOURCE_TEMPLATE % r"(\S+\.\w+)", model.source):
        return _(DEFAULT_SOURCE_TEMPLATE) % match[1]
    return _(model.source)


def format_score(interpretation: Interpretation, site: SiteCalibration | None) -> str:
    """Format the 0-100 score and, with `site`, its threshold, at a precision that distinguishes the two."""
    if site is None:
        return _("Score %s of 100.") % format_number(interpretation.score, 0)
    digits = find_distinguishing_precision(interpretation.score / 100, site.threshold)
    values = {
        "score": format_number(interpretation.score, digits),
        "threshold": format_number(100 * site.threshold, digits),
    }
    return _("Score %(score)s of 100; this site's threshold is %(threshold)s.") % values


def format_interpretation_notes(
    model: XrayModel, site: SiteCalibration | None, prevalence: float | None = None
) -> list[str]:
    """Return the caveats on a score or probability. `prevalence` is a proportion."""
    notes = []
    if not model.is_trained_on_other_disease:
        notes.append(
            _("This model never saw other lung disease, so it can say that a film looks abnormal, but not why.")
        )
    if site:
        values = {
            "site": site.name,
            "share": format_percent(site.evaluation.prevalence),
            "found": format_percent_estimate(site.sensitivity),
        }
        notes.append(
            _(
                "Recalibrated to %(site)s, where %(share)s of images showed TB and the threshold found %(found)s of "
                "them."
            )
            % values
        )
    else:
        notes.append(
            _("No threshold has been set for this site, so a low score must not be used to withhold a TB test.")
        )
    if prevalence is None and site is None:
        notes.append(_("A score is not a probability: that needs the local prevalence, or a site's calibration."))
    elif prevalence is not None:
        notes.append(
            _("The probability is for patients of whom %s have TB.") % add_percent_sign(f"{100 * prevalence:.4g}")
        )
        if not site and not model.is_trained_on_other_disease:
            notes.append(_("It takes the others to be healthy, so it is too high where other lung disease is common."))
    return notes


def format_covariate_warnings(model: XrayModel, covariates: np.ndarray) -> list[str]:
    """Return a warning for each value of `covariates` that the model ignores or clips to its training range."""
    notes = []
    for column, value in zip(COVARIATES, covariates, strict=True):
        low, high = model.scaling.covariate_statistics.get(column.name, (np.nan, np.nan))[-2:]
        if np.isnan(low) and not np.isnan(value):
            notes.append(_("%s is not used by this model.") % _(column.label))
        elif value < low or value > high:
            template = _(
                "%(label)s is outside the range that the model saw, %(low)g to %(high)g, and is taken as the nearer "
                "end."
            )
            notes.append(template % {"label": _(column.label), "low": low, "high": high})
    return notes


def _format_auc(evaluation: EvaluationResult | None) -> str:
    """Format the AUC with its interval and the numbers of scored and rejected images."""
    if not evaluation or not evaluation.scores:
        return _("not measured")
    if evaluation.rejected_count:
        template = ngettext(
            "%(auc)s on %(images)d image; %(refused)d refused",
            "%(auc)s on %(images)d images; %(refused)d refused",
            evaluation.image_count,
        )
    else:
        template = ngettext("%(auc)s on %(images)d image", "%(auc)s on %(images)d images", evaluation.image_count)
    return template % {
        "auc": format_estimate(evaluation.scores["auc"], 3),
        "images": evaluation.image_count,
        "refused": evaluation.rejected_count,
    }


def format_model_properties(model: XrayModel) -> dict[str, str]:
    """Return label -> text for the model's version, test AUC, covariates and reported findings."""
    reported_names = {name for name, finding in model.findings.items() if finding.is_reported}
    finding_labels = [_(column.label).lower() for column in FINDINGS if column.name in reported_names]
    return {
        _("Version"): model.version,
        _("AUC on patients set aside"): _format_auc(model.test),
        _("Covariates"): ", ".join(_(column.label) for column in model.covariate_columns) or _("none"),
        _("Findings reported"): ", ".join(finding_labels) or _("none"),
    }


def format_model_summary(model: XrayModel) -> str:
    """Format the output of `tbmodel xray train`: model properties, validation AUC and the AUC of each finding."""
    properties = format_model_properties(model)
    properties[_("AUC of members on the folds that chose their checkpoints")] = _format_auc(model.validation)
    for name, finding in model.findings.items():
        if finding.auc:
            properties[_("AUC for %s, among TB images") % name] = format_estimate(finding.auc)
    return "\n".join(f"{name}: {value}" for name, value in properties.items())


def format_site_report(site: SiteCalibration) -> str:
    """Format the output of `tbmodel xray validate`: image counts, metrics, threshold and triage verdict."""
    summary = build_site_summary(site)
    counts_template = _("%(site)s: %(images)d images read, %(tb)d with TB; %(refused)d refused.")
    counts_text = counts_template % (summary | {"site": site.name})
    threshold_text = _(
        "Threshold for this site: a score of %(score)s, which is a probability of %(probability)s here. Sensitivity "
        "%(sensitivity)s, specificity %(specificity)s, on the images that set it."
    ) % {
        "score": format_number(summary["threshold_score"], 1),
        "probability": format_percent(summary["threshold_probability"], 1),
        "sensitivity": format_percent_estimate(site.sensitivity),
        "specificity": format_percent_estimate(site.specificity),
    }
    verdict_text = _(VERDICT_MESSAGES[classify_triage_result(site)])
    metrics_table = format_text_table(build_metrics_table(site.evaluation.scores))
    return "\n\n".join([counts_text, metrics_table, f"{threshold_text}\n{verdict_text}"])
