"""The rules of a clinical file, and their evaluation on patients in three-valued logic."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, StringConstraints, model_validator

from tbmodel.data.parsing.clinical_values import get_clinical_values, has_list_level, is_resistant
from tbmodel.data.parsing.parsed_table import ColumnValues
from tbmodel.data.schema.columns import (
    ALLERGIES,
    DRUG_RESULT_COLUMNS,
    FEMALE_ONLY_COLUMN_NAMES,
    MEDICINES,
)
from tbmodel.language import _

FlqResult = Literal["unknown", "susceptible", "resistant"]
FLQ_RESULT_STATES: tuple[FlqResult, ...] = ("unknown", "susceptible", "resistant")
NonEmptyText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class GuidelineEntry(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Base class of the tables in a clinical file. An unknown key is an error."""


class CitedText(GuidelineEntry, frozen=True):
    """A sentence for the clinician, with its source."""

    text: NonEmptyText
    source: NonEmptyText
    checked: bool = False  # whether `text` was compared with the source's own words

    def __hash__(self) -> int:
        return hash(self.text)  # pydantic's hash of every field would dominate the time for a long list


def get_answers(patients: ColumnValues, name: str) -> np.ndarray:
    """Return the yes-or-no column `name` as 1, 0 or NaN, shape `(n_rows,)`."""
    if name in FEMALE_ONLY_COLUMN_NAMES:
        return get_clinical_values(patients, name)
    return patients.get_yes_no_values(name)


def _compare_to_limit(is_met: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), np.nan, is_met)


class Rule(CitedText, frozen=True):
    """A rule that is met, under one of `results`, by a patient who meets every condition that it states."""

    answer: str | None = None  # a yes-or-no column; met by yes
    and_answer: str | None = None
    under_age: float | None = Field(None, gt=0)  # years
    measurement: str | None = None  # a numeric column; met strictly `below` or `above` the limit
    below: float | None = None
    above: float | None = None
    medicine: str | None = None  # a level of the `medicines` column
    allergy: str | None = None  # a level of the `allergies` column
    resistant_to: tuple[str, ...] = ()  # met by resistance to any of these drugs
    unless_susceptible: tuple[str, ...] = ()  # not met if every one of these drugs tested susceptible
    results: tuple[FlqResult, ...] = Field(FLQ_RESULT_STATES, min_length=1)
    ask: bool = True  # whether a missing input means "check first"; otherwise it goes on the checklist

    __hash__ = CitedText.__hash__

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        """Return the names of the columns that the conditions read."""
        names = [
            "age" if self.under_age else None,
            self.answer,
            self.and_answer,
            self.measurement,
            MEDICINES.name if self.medicine else None,
            ALLERGIES.name if self.allergy else None,
            *(DRUG_RESULT_COLUMNS[drug].name for drug in (*self.resistant_to, *self.unless_susceptible)),
        ]
        return tuple(filter(None, names))

    def evaluate(self, patients: ColumnValues) -> np.ndarray:
        """Return, per row, 1 if the rule is met, 0 if it is not, and NaN if that depends on an unknown input."""
        outcomes = np.ones(len(patients))
        for condition in self._evaluate_conditions(patients):
            outcomes = np.where((outcomes == 0) | (condition == 0), 0, outcomes * condition)
        return outcomes

    def _evaluate_conditions(self, patients: ColumnValues) -> Iterator[np.ndarray]:
        def get_resistance(drugs: tuple[str, ...]) -> np.ndarray:
            results = [get_clinical_values(patients, DRUG_RESULT_COLUMNS[drug].name) for drug in drugs]
            return is_resistant(np.array(results))

        for name in filter(None, (self.answer, self.and_answer)):
            yield get_answers(patients, name)
        if self.under_age:
            ages = patients.get_values("age")
            yield _compare_to_limit(ages < self.under_age, ages)
        if self.measurement:
            values = get_clinical_values(patients, self.measurement)
            if self.below is not None:
                yield _compare_to_limit(values < self.below, values)
            if self.above is not None:
                yield _compare_to_limit(values > self.above, values)
        for column, level in ((MEDICINES, self.medicine), (ALLERGIES, self.allergy)):
            if level:
                yield has_list_level(get_clinical_values(patients, column.name), column, level)
        if self.resistant_to:
            resistance = get_resistance(self.resistant_to)
            yield np.where((resistance == 1).any(axis=0), 1, resistance.max(axis=0))
        if self.unless_susceptible:
            is_ruled_out = (get_resistance(self.unless_susceptible) == 0).all(axis=0)
            yield np.where(is_ruled_out, 0.0, 1.0)

    @model_validator(mode="after")
    def _validate_conditions(self) -> Self:
        for drug in (*self.resistant_to, *self.unless_susceptible):
            if drug not in DRUG_RESULT_COLUMNS:
                raise ValueError(describe_undeclared_name(drug, list(DRUG_RESULT_COLUMNS)))
        has_limit = self.below is not None or self.above is not None
        if bool(self.measurement) != has_limit:
            raise ValueError(_("A rule with a measurement needs below or above, and the reverse."))
        if not self.input_names and set(self.results) == set(FLQ_RESULT_STATES):
            raise ValueError(_("A rule must set a condition or `results`; otherwise it matches every patient."))
        return self


class DrugExclusion(Rule, frozen=True):
    """A rule that rules out `drugs`: no step that has one of them is given to a patient who meets it."""

    drugs: tuple[str, ...] = Field(min_length=1)

    def __hash__(self) -> int:
        return hash((self.text, self.drugs))


class RegimenModification(Rule, frozen=True):
    """A rule that removes the drugs `without` from a regimen, without affecting eligibility."""

    without: tuple[str, ...] = ()

    __hash__ = CitedText.__hash__


def describe_undeclared_name(name: str, declared_names: list[str]) -> str:
    """Return the error message for a `name` in a clinical file that is not one of `declared_names`."""
    message = _("%(name)s is not declared. The names that can be used there are: %(known)s.")
    return message % {"name": name, "known": ", ".join(declared_names)}
