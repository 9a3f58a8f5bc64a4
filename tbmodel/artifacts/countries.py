"""Stored estimates of the prevalence of FLQ resistance among RR-TB patients, by country."""

from functools import cache
from pathlib import Path

import numpy as np
from babel.core import get_global
from scipy.special import expit, logit

from tbmodel.language import ENGLISH, get_language, get_locale
from tbmodel.paths import SHIPPED_MODELS_DIRECTORY
from tbmodel.stats.intervals import Estimate
from tbmodel.storage.artifact_format import ArtifactFormat, migrate_unchanged
from tbmodel.storage.serialization import SerializableModel

COUNTRIES_FORMAT = ArtifactFormat("countries", (migrate_unchanged,))
UNTESTED_ODDS_RATIO = 2  # assumed 95% bound on the odds ratio of resistance between untested and tested patients


def localize_country_name(code: str, default: str = "") -> str:
    """Return CLDR's name of the ISO 3166 alpha-3 `code` in the current language, or else `default` or `code`."""
    alpha_2_code = get_global("territory_aliases").get(code, [""])[0]
    return get_locale(get_language()).territories.get(alpha_2_code, default or code)


class SurveillanceReport(SerializableModel):
    """One country's counts of RR-TB patients for one year, as reported to WHO."""

    year: int
    notified: int | None
    tested: int
    resistant: int

    @property
    def share_tested(self) -> float | None:
        """Return `tested / notified`, capped at 1 because WHO's count of notified patients omits some groups."""
        return min(self.tested / self.notified, 1) if self.notified else None


class Country(SerializableModel):
    """One country's estimate and the reports on which it is based."""

    name: str
    prevalence: Estimate  # among tested patients, with a prediction interval for the next year
    years: tuple[int, int]
    reports: tuple[SurveillanceReport, ...] = ()

    def get_localized_name(self, code: str) -> str:
        """Return the name of the ISO 3166 alpha-3 `code` in the current language; in English, WHO's `name`."""
        return self.name if get_language() == ENGLISH else localize_country_name(code, self.name)

    @property
    def share_tested(self) -> float | None:
        """Return the share tested in the latest report that has a notified count."""
        return next((report.share_tested for report in self.reports[::-1] if report.notified), None)

    @property
    def population_prevalence(self) -> Estimate:
        """Return `prevalence` with its interval widened for untested patients; an unknown share tested is 0."""
        value = self.prevalence.value
        share_tested = self.share_tested or 0
        untested_bounds = expit(logit(value) + np.log(UNTESTED_ODDS_RATIO) * np.array([-1, 1]))
        selection_bounds = share_tested * value + (1 - share_tested) * untested_bounds
        sampling_bounds = (self.prevalence.low, self.prevalence.high)
        deviations = logit([sampling_bounds, selection_bounds]) - logit(value)
        low, high = expit(logit(value) + np.hypot(*deviations) * [-1, 1]).tolist()
        return Estimate(value, low, high)


class CountryEstimates(SerializableModel):
    """All countries' estimates, with the fitted hyperparameters and backtest results."""

    credit: str
    parameters: dict[str, float]
    backtests: tuple[dict[str, int | float], ...]
    countries: dict[str, Country]  # by ISO 3166 alpha-3 code


@cache
def load_countries(directory: Path = SHIPPED_MODELS_DIRECTORY / "countries") -> CountryEstimates:
    """Load and cache the estimates in `directory`. Raises BundleError if they are missing or corrupted."""
    return COUNTRIES_FORMAT.load(directory, CountryEstimates)
