"""The setting that a model has when the user names none."""

from tbmodel.artifacts.bundle import MAX_DATA_AGE_YEARS, Bundle
from tbmodel.artifacts.countries import load_countries
from tbmodel.language import _
from tbmodel.policies.setting import NO_SETTING, SOURCE_POPULATION, Setting, parse_setting


def get_source_setting(bundle: Bundle) -> Setting:
    """Return the population on which `bundle` was trained, or NO_SETTING if it has none."""
    return SOURCE_POPULATION if bundle.has_population else NO_SETTING


def _get_country_setting(bundle: Bundle) -> Setting | None:
    country = bundle.provenance.country
    return parse_setting(country) if country in load_countries().countries else None


def get_default_setting(bundle: Bundle) -> Setting:
    """Return the source population unless it is outdated, then its country's current estimate, or else NO_SETTING."""
    if bundle.has_population and bundle.is_outdated:
        return _get_country_setting(bundle) or NO_SETTING
    return get_source_setting(bundle)


def get_example_setting(bundle: Bundle) -> Setting:
    """Return the setting of an example patient: the default one, else the register's country, else its population."""
    if (setting := get_default_setting(bundle)) is not NO_SETTING:
        return setting
    return _get_country_setting(bundle) or get_source_setting(bundle)


def describe_missing_setting(bundle: Bundle) -> str:
    """Explain why `bundle` has no default setting, and which settings it takes."""
    if not bundle.has_population:
        return _(
            "This model has no population of its own, so it gives no risk without a setting. Give a country, such as "
            "IND, or local counts as RESISTANT/TESTED, such as 31/240."
        )
    message = _(
        "This model's data ended over %d years ago, so it gives no risk without a setting. Give new counts of its "
        "population (own:31/240), a country (such as IND), or own for the old figures."
    )
    return message % MAX_DATA_AGE_YEARS
