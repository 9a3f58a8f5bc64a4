"""The dose tables and monitoring schedule of a clinical file."""

import math
from typing import Annotated, Literal, Self

from pydantic import AllowInfNan, Field, model_validator

from tbmodel.guideline.rules import CitedText, GuidelineEntry, NonEmptyText
from tbmodel.language import _

Schedule = Literal["once_a_day", "twice_a_day", "three_times_a_week", "twice_a_week"]
_Bound = Annotated[float, AllowInfNan(True), Field(ge=0)]
Interval = tuple[_Bound, _Bound]  # includes its start, and excludes its end
MONTHS_PER_YEAR = 12


class DosePhase(GuidelineEntry, frozen=True):
    """A dose and its schedule, for `weeks` or else until the drug ends."""

    mg: float | None = Field(None, gt=0)  # None if the source gives only the schedule
    evening_mg: float | None = Field(None, gt=0)  # if it differs from `mg`, which is then the morning dose
    schedule: Schedule = "once_a_day"
    weeks: int | None = Field(None, gt=0)


class DoseBand(GuidelineEntry, frozen=True):
    """The dose of one formulation for a range of weight and age. Without `give`, `note` holds the reason."""

    kg: Interval | None = None
    years: Interval | None = None
    months: Interval | None = None
    tablet: float | None = Field(None, gt=0)  # mg in one tablet or capsule
    give: tuple[DosePhase, ...] = ()
    note: str = ""

    @property
    def limits(self) -> dict[str, Interval]:
        """Return the band's interval by column name: `weight` in kg, and `age` in years."""
        limits = {"weight": self.kg, "age": self.years}
        if self.months:
            start, end = self.months
            # An age of exactly 0 means "under one year", which does not tell the months apart.
            limits["age"] = (max(start / MONTHS_PER_YEAR, math.ulp(0)), end / MONTHS_PER_YEAR)
        return {name: interval for name, interval in limits.items() if interval}

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        if (self.years and self.months) or any(start >= end for start, end in self.limits.values()):
            raise ValueError(_("A dose band takes years or months, not both, and each range must rise."))
        return self


class DoseTable(GuidelineEntry, frozen=True):
    """The doses of `drug` in `regimens`. Of the bands that fit a patient, the first is the dose to show."""

    drug: str
    regimens: tuple[str, ...] = Field(min_length=1)
    dispersible: tuple[float, ...] = ()  # the strengths, in mg, that are dispersible tablets
    bands: tuple[DoseBand, ...] = Field(min_length=1)
    source: NonEmptyText
    checked: bool = False

    def __hash__(self) -> int:
        return hash((self.drug, self.regimens))


class MonitoringTest(CitedText, frozen=True):
    """A test, the plans that need it, and when it is due, counted from the first dose."""

    regimens: tuple[str, ...] = ()  # empty for every regimen
    drugs: tuple[str, ...] = ()  # needed with any of these; empty for every plan
    unless_drugs: tuple[str, ...] = ()
    baseline: bool = False
    columns: tuple[str, ...] = ()  # the baseline test is done once all of these are known
    at_weeks: tuple[int, ...] = ()
    at_months: tuple[int, ...] = ()
    every_months: int | None = Field(None, gt=0)  # until the end of the regimen

    __hash__ = CitedText.__hash__

    def is_needed(self, regimen_key: str, drugs: tuple[str, ...]) -> bool:
        """Return whether a plan that gives `drugs` in the regimen `regimen_key` needs this test."""
        fits_regimen = not self.regimens or regimen_key in self.regimens
        fits_drugs = not self.drugs or not set(self.drugs).isdisjoint(drugs)
        return fits_regimen and fits_drugs and set(self.unless_drugs).isdisjoint(drugs)
