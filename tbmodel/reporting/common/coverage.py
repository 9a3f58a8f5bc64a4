"""Messages and tables on what a prevalence estimate represents: testing coverage and the age of the data."""

import datetime
from collections.abc import Iterable

from tbmodel.artifacts.bundle import MAX_DATA_AGE_YEARS, Bundle
from tbmodel.artifacts.countries import UNTESTED_ODDS_RATIO, Country
from tbmodel.data.cohort.coverage import MIN_GROUP_SIZE, CoverageSummary, LowCoverageGroup
from tbmodel.data.parsing.baseline_window import MAX_DAYS_BEFORE_DIAGNOSIS
from tbmodel.language import N_, _, ngettext
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.reporting.common.display_table import DisplayTable
from tbmodel.reporting.common.formatting import format_number, format_percent, join_sentences
from tbmodel.reporting.common.result_messages import describe_local_mix

UNMEASURED_SELECTION_NOTE = N_(
    "No register can show testing that follows something unrecorded. If doctors test those who look sicker, the "
    "tested are more often resistant than the rest, and every risk is too high."
)
_FACTOR_LABELS = {"previously_treated": N_("Treated for TB before"), "year": N_("Year"), "district": N_("District")}


def format_year_range(first_year: int, last_year: int) -> str:
    """Format two years as a range such as "2018–2019", or as one year if they are equal."""
    return "–".join(map(str, sorted({first_year, last_year})))


def _describe_data_years(bundle: Bundle) -> str:
    return (
        _("The model's data are of %s.") % format_year_range(*bundle.years)
        if bundle.years and bundle.has_population
        else ""
    )


def describe_data_age(bundle: Bundle) -> str:
    """State the years of `bundle`'s training data and its forecast year, and warn if the data are stale."""
    if not bundle.has_population:
        return _("Its data are from about 2020 and before, and never supply the prevalence.")
    if bundle.years is None:
        return _("The model's register gives no years, so the age of its data is not known.")
    age_years = datetime.date.today().year - bundle.years[1]
    sentences = [_describe_data_years(bundle)]
    if bundle.forecast_year:
        sentences.append(
            _("Its risks, prevalence and curves are a forecast for %d, and no further.") % bundle.forecast_year
        )
    if age_years >= MAX_DATA_AGE_YEARS:
        stale_warning = ngettext(
            "Its newest data are %d year old, and resistance moves: use recent counts, or train again.",
            "Its newest data are %d years old, and resistance moves: use recent counts, or train again.",
            age_years,
        )
        sentences.append(stale_warning % age_years)
    return join_sentences(sentences)


def describe_testing_coverage(coverage: CoverageSummary) -> str:
    """State how many patients have an FLQ result, and how the model accounts for the untested."""
    counts = {"tested": format_number(coverage.tested, 0), "patients": format_number(coverage.patients, 0)}
    if coverage.tested == coverage.patients:
        full_coverage_message = _(
            "All %(patients)s RR-TB patients in the register have an FLQ result. If it leaves out the untested, "
            "nothing here allows for them."
        )
        return full_coverage_message % counts
    message = _(
        "Of %(patients)s RR-TB patients in the register, %(tested)s (%(share)s) have an FLQ result. In a model's "
        "figures they are weighted to stand for the untested too."
    )
    if coverage.low_coverage_groups:
        message = _(
            "Of %(patients)s RR-TB patients in the register, %(tested)s (%(share)s) have an FLQ result. A model's "
            "figures stand for the untested too, but not for a group that was hardly ever tested."
        )
    return message % (counts | {"share": format_percent(coverage.tested / coverage.patients)})


def _build_message_arguments(group: LowCoverageGroup) -> dict[str, str | int]:
    return {"label": _(group.label), "level": _(group.level), "tested": group.tested, "patients": group.patients}


def describe_low_coverage_groups(groups: Iterable[LowCoverageGroup]) -> list[str]:
    """Return one sentence for each of `groups`, whose patients get no risk because too few were tested."""
    message = _(
        'Patients with "%(label)s: %(level)s" are outside the model\'s range, and get no risk: %(tested)d of '
        "%(patients)d have an FLQ result."
    )
    return [message % _build_message_arguments(group) for group in groups]


def describe_baseline_window(coverage: CoverageSummary) -> str:
    """State the window of sample dates in which a result counts as baseline, and how many results fall outside it."""
    if not coverage.dated_samples:
        return _(
            "No result has both flq_sample_date and a date of diagnosis, so all are taken as from the start of "
            "treatment."
        )
    message = _(
        "A result counts if its sample was taken from %(before)d days before diagnosis to %(after)d days after. Of "
        "%(dated)s dated results, %(other)s lie outside that, and count as no result."
    )
    counts = {
        "dated": format_number(coverage.dated_samples, 0),
        "other": format_number(coverage.non_baseline_samples, 0),
    }
    return message % (counts | {"before": MAX_DAYS_BEFORE_DIAGNOSIS, "after": coverage.baseline_days})


def describe_tested_population(coverage: CoverageSummary, groups: Iterable[LowCoverageGroup]) -> list[str]:
    """Return sentences on testing coverage, the low-coverage `groups`, the baseline window and selection bias."""
    return [
        describe_testing_coverage(coverage),
        *describe_low_coverage_groups(groups),
        describe_baseline_window(coverage),
        _(UNMEASURED_SELECTION_NOTE),
    ]


def build_register_notices(coverage: CoverageSummary) -> list[str]:
    """Return a notice for each adjustment applied to the register: weighting, excluded groups, baseline window."""
    notices = []
    if coverage.tested < coverage.patients:
        notices.append(describe_testing_coverage(coverage))
    exclusion = _('Patients with "%(label)s: %(level)s" are left out: %(tested)d of %(patients)d have an FLQ result.')
    notices += [exclusion % _build_message_arguments(group) for group in coverage.low_coverage_groups]
    if coverage.dated_samples:
        notices.append(describe_baseline_window(coverage))
    return notices


def build_coverage_table(coverage: CoverageSummary, *factors: str) -> DisplayTable:
    """Tabulate testing coverage by the levels of `factors` (default: all). Empty if every patient was tested."""
    return DisplayTable.from_records(
        {
            _("Group of %d or more") % MIN_GROUP_SIZE: f"{_(_FACTOR_LABELS[group.factor])}: {_(group.level)}",
            _("Patients"): format_number(group.patients, 0),
            _("Tested"): f"{format_number(group.tested, 0)} ({format_percent(group.tested / group.patients)})",
        }
        for group in coverage.groups
        if coverage.tested < coverage.patients and group.factor in (factors or _FACTOR_LABELS)
    )


def build_country_table(country: Country | None) -> DisplayTable:
    """Tabulate the notified, tested and resistant counts of `country` by year. The table is empty for None."""
    records = []
    for report in country.reports if country else ():
        tested = format_number(report.tested, 0)
        if report.share_tested:
            tested += f" ({format_percent(report.share_tested)})"
        prevalence = format_percent(report.resistant / report.tested)
        records.append(
            {
                _("Year"): str(report.year),
                _("RR-TB patients"): format_number(report.notified, 0) if report.notified else _("not reported"),
                _("Tested for FLQ resistance"): tested,
                _("Of those, resistant"): f"{format_number(report.resistant, 0)} ({prevalence})",
            }
        )
    return DisplayTable.from_records(records)


def _describe_country_basis(country: Country) -> str:
    values = {
        "years": format_year_range(*country.years),
        "share": format_percent(country.share_tested or 0),
        "times": UNTESTED_ODDS_RATIO,
    }
    source_message = (
        _("It rests on counts of %(years)s, and on the %(share)s of RR-TB patients tested in the latest report.")
        if country.share_tested
        else _("It rests on counts of %(years)s, with no report of what share of patients was tested.")
    )
    untested_message = _(
        "The interval assumes that the odds of resistance in the untested are within a factor of %(times)d."
    )
    return join_sentences([source_message % values, untested_message % values if country.share_tested != 1 else ""])


def describe_shift_assumption(bundle: Bundle) -> str:
    """State what shifting `bundle` to another prevalence assumes."""
    if bundle.has_population:
        return _(
            "The model is shifted to this prevalence. That assumes that each answer changes the odds of resistance "
            "here as it did in the model's own population, which has not been checked."
        )
    return _("The model is shifted to this prevalence. Age and history are assumed to matter here as in Moldova.")


def describe_setting_basis(model: AdjustedModel) -> str:
    """Describe the data and assumptions behind the prevalence of `model.setting`."""
    bundle = model.bundle
    setting = model.setting
    if not model.has_setting:
        return ""
    exclusions = describe_low_coverage_groups(group for group in bundle.low_coverage_groups if group.includes_unknown)
    if setting.prevalence:
        country_basis = _describe_country_basis(setting.country) if setting.country else ""
        shift_note = (
            _("The model's level is moved to this, and its districts are kept.")
            if model.is_source_population
            else describe_shift_assumption(bundle)
        )
        if setting.is_source_region:
            return join_sentences([setting.source, describe_local_mix(model), *exclusions, describe_data_age(bundle)])
        return join_sentences(
            [
                country_basis,
                setting.source,
                shift_note,
                describe_local_mix(model),
                *exclusions,
                _("This prevalence is taken to be that of the other patients alone.") if exclusions else "",
                _describe_data_years(bundle),
            ]
        )
    coverage_note = _("That rests on the model's %s tested patients.") % format_number(bundle.flow.used, 0)
    if bundle.testing and bundle.testing.tested < bundle.testing.patients:
        coverage_note = describe_testing_coverage(bundle.testing)
    return join_sentences([coverage_note, describe_local_mix(model), *exclusions, describe_data_age(bundle)])
