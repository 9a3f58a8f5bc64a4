"""The setting: the population in which a model is applied. Its prevalence affects the risk more than any predictor."""

import difflib
import re
from dataclasses import dataclass, field
from functools import reduce

from scipy.special import betaincinv

from tbmodel.artifacts.countries import Country, load_countries
from tbmodel.errors import InputError
from tbmodel.language import _, format_count
from tbmodel.stats.intervals import Estimate
from tbmodel.tables.text import normalise_name

SOURCE_POPULATION_KEY = "own"
MIN_TESTED_COUNT = 20
MAX_TESTED_COUNT = 10_000_000


_COUNTS_PATTERN = re.compile(
    rf"\s*(?P<prefix>{SOURCE_POPULATION_KEY}\s*:)?\s*(?P<resistant>\d{{1,9}})\s*/\s*(?P<tested>\d{{1,9}})\s*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Setting:
    """A population and its prevalence. `name` and `source` are in the language that was current at construction."""

    key: str  # the value of `--setting` and of the URL parameter
    name: str
    prevalence: Estimate | None = None  # None to keep the prevalence of the training population
    source: str = ""
    is_source_population: bool = False  # the training population, in which the district predictor applies
    country: Country | None = field(default=None, compare=False)
    log_odds_shift: float | None = None  # set for a region; otherwise derived from `prevalence`
    tested_fraction: float | None = None  # set for a region
    is_source_region: bool = False  # a region of the training population


# Stands in until a setting is chosen. Everything but a risk can be computed in it.
NO_SETTING = Setting("", "", is_source_population=True)
SOURCE_POPULATION = Setting(SOURCE_POPULATION_KEY, "", is_source_population=True)


def build_setting_from_counts(resistant_count: int, tested_count: int, is_source_population: bool = False) -> Setting:
    """Build a setting whose prevalence is estimated from counts. Raise InputError if they are out of range.

    With `is_source_population`, the counts are newer ones from the training population, and shift only the intercept.
    """
    if not (0 <= resistant_count <= tested_count and MIN_TESTED_COUNT <= tested_count <= MAX_TESTED_COUNT):
        message = _("Local counts need %(fewest)s to %(most)s patients tested, and no more resistant than tested.")
        raise InputError(message % {"fewest": format_count(MIN_TESTED_COUNT), "most": format_count(MAX_TESTED_COUNT)})
    # Jeffreys' prior keeps the estimate above 0 when `resistant_count` is 0.
    alpha = resistant_count + 0.5
    beta = tested_count - resistant_count + 0.5
    low, high = betaincinv(alpha, beta, [0.025, 0.975])
    prevalence = Estimate(alpha / (alpha + beta), float(low), float(high))
    if is_source_population:
        key = f"{SOURCE_POPULATION_KEY}:{resistant_count}/{tested_count}"
        name_template = _("Own population, new counts (%(some)s of %(all)s)")
    else:
        key = f"{resistant_count}/{tested_count}"
        name_template = _("Local counts (%(some)s of %(all)s)")
    name = name_template % {"some": format_count(resistant_count), "all": format_count(tested_count)}
    return Setting(key, name, prevalence, _("Counts that you gave."), is_source_population)


def parse_setting(text: str) -> Setting:
    """Parse `own`, a country's name or three-letter code, `RESISTANT/TESTED` or `own:RESISTANT/TESTED`.

    Raise InputError if the counts are out of range, or if `text` does not identify exactly one country.
    """
    if normalise_name(text) == SOURCE_POPULATION_KEY:
        return SOURCE_POPULATION
    if match := _COUNTS_PATTERN.fullmatch(text):
        return build_setting_from_counts(int(match["resistant"]), int(match["tested"]), bool(match["prefix"]))
    estimates = load_countries()
    matching_codes = _find_country_codes(text, estimates.countries)
    if len(matching_codes) != 1:
        raise InputError(_format_unknown_setting(text, _suggest_countries(text, estimates.countries)))
    (code,) = matching_codes
    country = estimates.countries[code]
    name = country.get_localized_name(code)
    return Setting(code, name, country.population_prevalence, _(estimates.credit), country=country)


def _find_country_codes(text: str, countries: dict[str, Country]) -> list[str]:
    """Return the codes of the countries whose code or name equals `text`, or else whose name has it as whole words."""
    query = normalise_name(text)
    exact_matches = [
        code for code, country in countries.items() if query in (normalise_name(code), normalise_name(country.name))
    ]
    if exact_matches:
        return exact_matches
    pattern = re.compile(rf"\b{re.escape(text.strip())}\b", re.IGNORECASE)
    return [code for code, country in countries.items() if pattern.search(country.name)]


def _suggest_countries(text: str, countries: dict[str, Country]) -> list[str]:
    """Return up to three countries, as "CODE (name)", whose names contain or resemble `text`."""
    codes_by_name = {country.name: code for code, country in countries.items()}
    substring_matches = [name for name in codes_by_name if normalise_name(text) in normalise_name(name)]
    names = substring_matches[:3] or difflib.get_close_matches(text.title(), codes_by_name)
    return [f"{codes_by_name[name]} ({name})" for name in names]


def _format_unknown_setting(text: str, suggestions: list[str]) -> str:
    sentences = [_('The setting "%s" is not known.') % text]
    if suggestions:
        disjunction = _("%(one)s or %(other)s")
        alternatives = reduce(lambda left, right: disjunction % {"one": left, "other": right}, suggestions)
        sentences.append(_("Did you mean %s?") % alternatives)
    usage = _(
        "Give own, a country that reports to WHO (such as IND or India), local counts as RESISTANT/TESTED (such as "
        "31/240), one of the model's regions (region:NAME), or new counts of the model's own population (own:31/240)."
    )
    return " ".join([*sentences, usage])
