"""A regimen of the clinical file, with its rules and its treatment steps."""

from functools import cached_property
from typing import Literal, Self

from pydantic import Field, model_validator

from tbmodel.guideline.rules import (
    FLQ_RESULT_STATES,
    CitedText,
    DrugExclusion,
    FlqResult,
    GuidelineEntry,
    NonEmptyText,
    RegimenModification,
    Rule,
)
from tbmodel.language import _

# A step for each FLQ result, and two that replace "unknown": for the choice DLM, and for a ground for suspicion.
StepKey = Literal["unknown", "susceptible", "resistant", "replaced", "suspected"]
RESULT_BY_STEP_KEY: dict[StepKey, FlqResult] = {
    "unknown": "unknown",
    "susceptible": "susceptible",
    "resistant": "resistant",
    "replaced": "unknown",
    "suspected": "unknown",
}


class TreatmentStep(CitedText, frozen=True):
    """The drugs to give, and the steps to try in order if one of them is ruled out."""

    name: str = ""  # of this form of the regimen, such as BPaL
    drugs: tuple[str, ...] = ()
    also_offers: tuple[str, ...] = ()  # further drugs that `text` offers, which must not be ruled out either
    caveat: str = ""
    otherwise: tuple[TreatmentStep, ...] = ()

    __hash__ = CitedText.__hash__

    @cached_property
    def offered_drugs(self) -> frozenset[str]:
        """Return `drugs` and `also_offers`."""
        return frozenset((*self.drugs, *self.also_offers))

    @property
    def options(self) -> tuple[TreatmentStep, ...]:
        """Return this step, followed by its alternatives."""
        return (self, *self.otherwise)


class Regimen(GuidelineEntry, frozen=True):
    """A regimen's names, length, rules and steps."""

    name: NonEmptyText
    length: str = ""
    months: int | None = Field(None, gt=0, le=36)  # the length of the monitoring calendar
    durations: dict[str, str] = Field({})  # by drug, where it is not `length`
    also_called: tuple[str, ...] = ()
    remark: CitedText | None = None
    check_always: CitedText | None = None  # for eligibility that the file does not state as rules
    not_for: tuple[Rule, ...] = ()  # each makes the patient ineligible
    avoid: tuple[DrugExclusion, ...] = ()  # each rules out drugs in this regimen only
    consider_longer: tuple[Rule, ...] = ()  # each only adds the advice to consider a longer regimen
    changed_for: tuple[RegimenModification, ...] = ()
    unknown: TreatmentStep | None = None
    replaced: TreatmentStep | None = None
    suspected: TreatmentStep | None = None
    susceptible: TreatmentStep | None = None
    resistant: TreatmentStep | None = None

    @property
    def has_drug_choice(self) -> bool:
        """Return whether "FLQ or DLM" is a question in this regimen."""
        return self.replaced is not None

    @property
    def rules(self) -> tuple[Rule, ...]:
        """Return the regimen's own rules, of every kind."""
        return (*self.not_for, *self.avoid, *self.consider_longer, *self.changed_for)

    @cached_property
    def steps(self) -> dict[StepKey, TreatmentStep]:
        """Return the steps that the regimen declares."""
        return {key: step for key in RESULT_BY_STEP_KEY if (step := getattr(self, key))}

    @cached_property
    def drugs(self) -> frozenset[str]:
        """Return every drug that any step of the regimen names."""
        options = [option for step in self.steps.values() for option in step.options]
        return frozenset(drug for option in options for drug in option.offered_drugs)

    def is_subject_to(self, exclusion: DrugExclusion) -> bool:
        """Return whether `exclusion` concerns one of the drugs, and no modification removes it for the same answer."""
        return not self.drugs.isdisjoint(exclusion.drugs) and not any(
            rule.answer and rule.input_names == exclusion.input_names and set(exclusion.drugs) <= set(rule.without)
            for rule in self.changed_for
            if rule.results == FLQ_RESULT_STATES
        )

    @model_validator(mode="after")
    def _validate_steps(self) -> Self:
        for result in FLQ_RESULT_STATES:
            is_closed = any(result in rule.results and not rule.input_names for rule in self.not_for)
            if result not in self.steps and not is_closed:
                raise ValueError(
                    _("A regimen must define the step `%s`, or a `not_for` rule that excludes this result.") % result
                )
        if self.has_drug_choice and not self.suspected:
            raise ValueError(_("A regimen that defines the step `replaced` must also define the step `suspected`."))
        if any(option.otherwise for step in self.steps.values() for option in step.otherwise):
            raise ValueError(_("A step under otherwise cannot have an otherwise of its own."))
        return self
