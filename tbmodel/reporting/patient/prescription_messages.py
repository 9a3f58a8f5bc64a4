"""Translated text for the prescription, the checklist and the monitoring calendar."""

import datetime
from collections import defaultdict
from typing import NamedTuple

from tbmodel.data.schema.columns import DRUG_RESULT_COLUMNS, MUTATION_COLUMNS
from tbmodel.guideline.dosing import DoseBand, DosePhase, DoseTable
from tbmodel.guideline.regimens import Regimen
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.language import N_, _, ngettext
from tbmodel.recommendation.prescription import PrescribedDrug, Prescription, build_monitoring_calendar
from tbmodel.recommendation.treatment_plan import TreatmentPlan
from tbmodel.reporting.common.formatting import capitalize_first, join_sentences
from tbmodel.reporting.patient.recommendation_messages import get_input_label

DISPERSION_VOLUME_ML = 10  # part of a tablet is measured from one tablet dispersed in this much water
RESULT_INPUT_NAMES = frozenset(column.name for column in (*DRUG_RESULT_COLUMNS.values(), *MUTATION_COLUMNS))
MISSING_RESULTS_MESSAGE = N_("Ask the laboratory for: %s.")
MISSING_FINDINGS_MESSAGE = N_("Find out: %s.")
_DOSE_MESSAGES = {
    "once_a_day": N_("%g mg once a day"),
    "twice_a_day": N_("%g mg twice a day"),
    "three_times_a_week": N_("%g mg on Monday, Wednesday and Friday"),
    "twice_a_week": N_("%g mg on Monday and Friday"),
}
_SCHEDULE_MESSAGES = {
    "once_a_day": N_("once a day"),
    "twice_a_day": N_("twice a day"),
    "three_times_a_week": N_("on Monday, Wednesday and Friday"),
    "twice_a_week": N_("on Monday and Friday"),
}
_MISSING_INPUT_MESSAGES = {
    "weight": N_("Give the weight to see the dose."),
    "age": N_("Give the age to see the dose; under one year, in months."),
}


class PrescriptionRow(NamedTuple):
    """One drug's translated cells."""

    drug: str
    dose: str
    tablets: str  # per dose; "" if there is no dose
    duration: str
    alternatives: str


def _join_phases(texts: list[str]) -> str:
    joined_text = texts[0]
    for text in texts[1:]:
        joined_text = _("%(first)s, then %(next)s") % {"first": joined_text, "next": text}
    return joined_text


def _format_phase(phase: DosePhase) -> str:
    if phase.mg is None:
        text = _(_SCHEDULE_MESSAGES[phase.schedule])
    elif phase.evening_mg:
        text = _("%(morning)g mg in the morning and %(evening)g mg in the evening")
        text %= {"morning": phase.mg, "evening": phase.evening_mg}
    else:
        text = _(_DOSE_MESSAGES[phase.schedule]) % phase.mg
    if phase.weeks is None:
        return text
    return ngettext("%(dose)s for %(weeks)d week", "%(dose)s for %(weeks)d weeks", phase.weeks) % {
        "dose": text,
        "weeks": phase.weeks,
    }


def format_dose(band: DoseBand) -> str:
    """Format the doses and schedule of `band`, such as "600 mg once a day"."""
    return _join_phases([_format_phase(phase) for phase in band.give])


def _format_tablet_count(mg: float, strength: float, is_dispersible: bool) -> str:
    """Format `mg` as whole tablets of `strength`, and the mL of one dispersed tablet that make up the rest."""
    whole_count, remainder_mg = divmod(mg, strength)
    tablet = (_("%g mg dispersible") if is_dispersible else _("%g mg")) % strength
    values = {"count": whole_count, "tablet": tablet, "ml": round(DISPERSION_VOLUME_ML * remainder_mg / strength, 2)}
    if not remainder_mg:
        return _("%(count)g × %(tablet)s") % values
    if not whole_count:
        return _("%(ml)g mL from one %(tablet)s tablet dispersed in 10 mL of water") % values
    return _("%(count)g × %(tablet)s, plus %(ml)g mL from another tablet dispersed in 10 mL of water") % values


def format_tablets(band: DoseBand, table: DoseTable) -> str:
    """Format the tablets in each dose of `band`, in the order of `format_dose`; "" if it names no tablet."""
    strength = band.tablet
    if not strength:
        return ""

    def format_phase(mg: float, evening_mg: float | None) -> str:
        text = _format_tablet_count(mg, strength, strength in table.dispersible)
        if not evening_mg:
            return text
        evening_text = _format_tablet_count(evening_mg, strength, strength in table.dispersible)
        return _("%(morning)s in the morning and %(evening)s in the evening") % {
            "morning": text,
            "evening": evening_text,
        }

    texts = [format_phase(phase.mg, phase.evening_mg) for phase in band.give if phase.mg]
    return _join_phases(texts) if texts else ""


def _has_dose(prescribed: PrescribedDrug) -> bool:
    return bool(prescribed.bands and prescribed.bands[0].give and prescribed.bands[0].give[0].mg)


def _describe_missing_dose(prescribed: PrescribedDrug) -> str:
    if prescribed.missing_input:
        return _(_MISSING_INPUT_MESSAGES[prescribed.missing_input])
    sentences = [_("See the national dosing table.")]
    for band in prescribed.bands[:1]:
        sentences += [_(band.note), _("Schedule: %s.") % format_dose(band) if band.give else ""]
    return join_sentences(sentences)


def build_prescription_row(prescribed: PrescribedDrug, regimen: Regimen) -> PrescriptionRow:
    """Return the cells of `prescribed`, a drug of `regimen`."""
    name = capitalize_first(_(prescribed.drug))
    duration = _(regimen.durations.get(prescribed.drug, regimen.length))
    if prescribed.table is None or not _has_dose(prescribed):
        return PrescriptionRow(name, _describe_missing_dose(prescribed), "", duration, "")
    band, *other_bands = prescribed.bands
    alternatives = [
        _("Or %(dose)s (%(tablets)s).")
        % {"dose": format_dose(other), "tablets": format_tablets(other, prescribed.table)}
        for other in other_bands
        if other.give
    ]
    return PrescriptionRow(
        name, format_dose(band), format_tablets(band, prescribed.table), duration, join_sentences(alternatives)
    )


def format_dose_entries(prescription: Prescription) -> str:
    """Format the `doses` cell of a list: one entry a drug, such as "linezolid 600 mg once a day", joined by ";"."""
    entries = []
    for prescribed in prescription:
        if _has_dose(prescribed):
            entries.append(f"{_(prescribed.drug)} {format_dose(prescribed.bands[0])}")
        elif prescribed.missing_input == "weight":
            entries.append(_("%s: the weight is needed") % _(prescribed.drug))
        elif prescribed.missing_input:
            entries.append(_("%s: the exact age is needed") % _(prescribed.drug))
        else:
            entries.append(_("%s: see the national dosing table") % _(prescribed.drug))
    return ";".join(entries)


def build_checklist(plan: TreatmentPlan, guideline: ClinicalGuideline) -> list[str]:
    """Return what is still to do around the first dose: baseline tests, unknown findings and missing results."""
    labels = {name: get_input_label(name, guideline) for name in plan.missing_inputs}
    finding_labels = [label for name, label in labels.items() if name not in RESULT_INPUT_NAMES]
    result_labels = [label for name, label in labels.items() if name in RESULT_INPUT_NAMES]
    items = [_(MISSING_FINDINGS_MESSAGE) % "; ".join(finding_labels)] if finding_labels else []
    items += [f"{_(guideline.monitoring[key].text)}." for key in plan.baseline_tests]
    if result_labels:
        items.append(_(MISSING_RESULTS_MESSAGE) % "; ".join(result_labels))
    return items


def group_monitoring_dates(
    plan: TreatmentPlan, guideline: ClinicalGuideline, start_date: datetime.date
) -> list[tuple[list[datetime.date], str]]:
    """Return each group of tests that share their dates, as `(dates, tests)`, in order of the first date."""
    dates_by_test = defaultdict(list)
    for date, keys in build_monitoring_calendar(guideline, plan.regimen, plan.drugs, start_date).items():
        for text in dict.fromkeys(guideline.monitoring[key].text for key in keys):
            dates_by_test[text].append(date)
    tests_by_dates = defaultdict(list)
    for text, dates in dates_by_test.items():
        tests_by_dates[tuple(dates)].append(_(text))
    return [(list(dates), "; ".join(tests)) for dates, tests in tests_by_dates.items()]
