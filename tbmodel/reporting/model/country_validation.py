"""The international model's validation by country, as a table and a summary."""

from collections.abc import Sequence

import numpy as np

from tbmodel.artifacts.countries import localize_country_name
from tbmodel.artifacts.result_evidence import CountryValidation
from tbmodel.language import N_, _, format_count
from tbmodel.reporting.common.display_table import DisplayTable
from tbmodel.reporting.common.formatting import format_estimate, format_number, format_percent

VALIDATION_NOTE = N_(
    "Each isolate is scored on the results that it has, without age or history, and the gain is averaged over λ = 1, "
    "2, 3, 4, 5 and 8. The last row is Moldova's patients, with their history. The collection is enriched for "
    "resistance, so its shares are not those of the countries."
)


def sort_by_size(validations: Sequence[CountryValidation]) -> list[CountryValidation]:
    """Return the isolates' countries, largest first, and then the register."""
    return sorted(validations, key=lambda validation: (validation.has_history, -validation.patient_count))


def format_validation_label(validation: CountryValidation) -> str:
    """Return the country's name in the current language, marked if the patients have a history."""
    name = localize_country_name(validation.country)
    return _("%s, with history") % name if validation.has_history else name


def summarize_countries(validations: Sequence[CountryValidation]) -> str:
    """State the means over the countries' isolates."""
    countries = [validation for validation in validations if not validation.has_history]
    message = _(
        "Each country was left out of the fit, and the model was given only its prevalence. Over %(count)d countries, "
        "the AUC averages %(auc).2f and the mean risk is off by %(error)s points. The gain over the better blanket "
        "policy averages %(gain)s per 100 patients, and is above zero in %(positive)d."
    )
    return message % {
        "count": len(countries),
        "auc": np.mean([country.auc.value for country in countries]),
        "error": format_number(100 * np.mean(np.abs([country.mean_risk_error for country in countries])), 1),
        "gain": format_number(100 * np.mean([country.gain.value for country in countries]), 1, signed=True),
        "positive": sum(country.gain.value > 0 for country in countries),
    }


def build_country_validation_table(validations: Sequence[CountryValidation]) -> DisplayTable:
    """Tabulate each country's size, calibration, AUC and mean gain."""
    return DisplayTable.from_records(
        {
            _("Country"): format_validation_label(validation),
            _("Patients"): format_count(validation.patient_count),
            _("Resistant in this sample"): format_percent(validation.resistant_count / validation.patient_count),
            _("Predicted"): format_percent(validation.mean_risk),
            _("AUC"): format_estimate(validation.auc),
            _("Gain per 100"): format_estimate(validation.gain, 1, 100, signed=True),
        }
        for validation in sort_by_size(validations)
    )
