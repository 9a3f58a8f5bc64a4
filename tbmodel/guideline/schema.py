"""The whole clinical file, and the checks that its parts agree."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, Self

from pydantic import Field, model_validator

from tbmodel.data.schema.columns import (
    ALLERGIES,
    CLINICAL_COLUMNS,
    FLQ_DRUGS,
    MEASUREMENT_COLUMNS,
    MEDICINES,
    RIFAMPICIN,
    STANDARD_COLUMNS_BY_NAME,
    SUSPICION_COLUMNS,
    YES_NO,
    Column,
    Schema,
)
from tbmodel.data.schema.medicines import identify_drugs
from tbmodel.errors import UnknownNameError
from tbmodel.guideline.dosing import DoseTable, MonitoringTest
from tbmodel.guideline.regimens import Regimen
from tbmodel.guideline.rules import (
    CitedText,
    DrugExclusion,
    GuidelineEntry,
    NonEmptyText,
    Rule,
    describe_undeclared_name,
)
from tbmodel.language import N_, _
from tbmodel.tables.text import normalise_name

FIRST_OPEN = "first-open"  # in place of a regimen key: the first eligible regimen
_OWN_RULE = {"source": N_("our own rule"), "checked": True, "ask": False}
# The placeholder takes the drug's name when the rule is shown.
RESISTANCE_TEXT = N_("The strain is resistant to %(drug)s.")
ALLERGY_TEXT = N_("The patient is allergic to %(drug)s.")


class Caution(CitedText, frozen=True):
    """A warning that is shown when today's plan has one of `drugs`."""

    drugs: tuple[str, ...] = Field(min_length=1)
    urgent_for: tuple[str, ...] = ()  # yes-or-no columns or medicines; any of them puts it beside the advice


class CustomQuestion(GuidelineEntry, frozen=True):
    """A programme's own yes-or-no question."""

    label: NonEmptyText
    help: str = ""


class ClinicalGuideline(GuidelineEntry, frozen=True):
    """The content of a clinical file. docs/formats.md describes each key."""

    format: Literal[3]
    date: NonEmptyText
    edition: NonEmptyText
    review: str
    dose_review: str = ""
    default_regimen: str = FIRST_OPEN
    send_sample: str
    suspect: str
    who_for: str
    sources: str
    drugs: tuple[str, ...]
    questions: dict[str, CustomQuestion] = Field({})
    avoid: tuple[DrugExclusion, ...]
    regimens: dict[str, Regimen] = Field(min_length=1)  # in order of preference
    cautions: dict[str, Caution]
    monitoring: dict[str, MonitoringTest] = Field({})
    doses: tuple[DoseTable, ...] = ()
    dose_notes: tuple[Rule, ...] = ()

    @cached_property
    def drug_exclusions(self) -> tuple[DrugExclusion, ...]:
        """Return the rules that hold in every regimen: resistance, allergy, and then the file's `avoid` rules.

        The first two are built here, so that no file can omit them. They follow a drug under any name that
        `identify_drugs` knows.
        """
        exclusions = []
        for standard_name in ALLERGIES.levels:
            drugs = self.get_drug_spellings(standard_name)
            if not drugs:
                continue
            is_flq = standard_name in FLQ_DRUGS
            condition = {"results": ["resistant"]} if is_flq else {"resistant_to": [standard_name]}
            for fields in (condition | {"text": RESISTANCE_TEXT}, {"allergy": standard_name, "text": ALLERGY_TEXT}):
                exclusions.append(DrugExclusion.model_validate(_OWN_RULE | fields | {"drugs": drugs}))
        for rule in self.avoid:
            drugs = tuple(spelling for drug in rule.drugs for spelling in self.get_drug_spellings(drug) or (drug,))
            exclusions.append(rule.model_copy(update={"drugs": drugs}))
        return tuple(exclusions)

    def get_drug_spellings(self, standard_name: str) -> tuple[str, ...]:
        """Return the entries of `drugs` that denote the drug `standard_name`."""
        return self._spellings_by_drug.get(standard_name, ())

    @cached_property
    def _spellings_by_drug(self) -> dict[str, tuple[str, ...]]:
        return {name: tuple(drug for drug in self.drugs if name in identify_drugs(drug)) for name in ALLERGIES.levels}

    @cached_property
    def plan_input_names(self) -> tuple[str, ...]:
        """Return the names of the columns that a plan can ask for, in the order in which it asks."""
        names = [column.name for column in (RIFAMPICIN, *SUSPICION_COLUMNS, *self.required_columns)]
        names += [name for test in self.monitoring.values() for name in test.columns]
        return tuple(dict.fromkeys(names))

    @cached_property
    def rules_by_regimen(self) -> dict[str, tuple[Rule, ...]]:
        """Return each regimen's own rules, followed by the drug exclusions that apply to it."""
        return {
            key: (*regimen.rules, *filter(regimen.is_subject_to, self.drug_exclusions))
            for key, regimen in self.regimens.items()
        }

    @cached_property
    def dose_tables(self) -> dict[tuple[str, str], DoseTable]:
        """Return the dose table by regimen key and drug."""
        return {(key, table.drug): table for table in self.doses for key in table.regimens}

    @cached_property
    def custom_columns(self) -> Schema:
        """Return the programme's own questions as columns."""
        return tuple(
            Column(name=name, kind="category", levels=YES_NO, **question.model_dump())
            for name, question in self.questions.items()
        )

    @cached_property
    def caution_trigger_names(self) -> tuple[str, ...]:
        """Return the yes-or-no columns and the medicines that make some caution urgent."""
        return tuple(sorted({name for caution in self.cautions.values() for name in caution.urgent_for}))

    @cached_property
    def required_columns(self) -> Schema:
        """Return every column on which a rule, a caution or a dose depends."""
        names = {name for key in self.regimens for name in self.get_input_names(key)}
        names |= {MEDICINES.name if name in MEDICINES.levels else name for name in self.caution_trigger_names}
        columns = STANDARD_COLUMNS_BY_NAME | {column.name: column for column in self.custom_columns}
        return tuple(column for name, column in columns.items() if name in names)

    def get_input_names(self, regimen_key: str) -> set[str]:
        """Return the names of the columns that can change the drugs or doses of the regimen `regimen_key`."""
        names = {name for rule in self.rules_by_regimen[regimen_key] for name in rule.input_names}
        for table in self.doses:
            if regimen_key in table.regimens:
                names.update(name for band in table.bands for name in band.limits)
        if "bmi" in names:
            names |= {"weight", "height"}
        return names

    @cached_property
    def regimen_aliases(self) -> dict[str, str]:
        """Map each normalised name of a regimen to its key."""
        aliases = {normalise_name(FIRST_OPEN): FIRST_OPEN}
        for key, regimen in self.regimens.items():
            aliases |= {normalise_name(name): key for name in (key, regimen.name, *regimen.also_called)}
        return aliases

    def resolve_regimen_key(self, name: str | None) -> str:
        """Return the key of the regimen `name`, or `default_regimen` for None. Raises UnknownNameError."""
        if name is None:
            return self.default_regimen
        if normalise_name(name) not in self.regimen_aliases:
            raise UnknownNameError("regimen", name, [*self.regimens, FIRST_OPEN])
        return self.regimen_aliases[normalise_name(name)]

    @cached_property
    def drug_choice_regimen(self) -> str:
        """Return the key of the regimen in which "FLQ or DLM" is a question, or else of the last regimen."""
        keys = [key for key, regimen in self.regimens.items() if regimen.has_drug_choice]
        return keys[0] if keys else list(self.regimens)[-1]

    def _list_references(self) -> Iterator[tuple[list[str], list[str]]]:
        """Yield the names that the file uses for one kind of thing, with the names that exist for it."""
        regimens = self.regimens.values()
        tests = self.monitoring.values()
        rules = [*self.avoid, *self.dose_notes, *(rule for regimen in regimens for rule in regimen.rules)]
        yes_no_names = [name for name, column in STANDARD_COLUMNS_BY_NAME.items() if column.levels == YES_NO]
        yes_no_names += self.questions
        yield [name for rule in rules for name in (rule.answer, rule.and_answer) if name], yes_no_names
        yield [rule.measurement for rule in rules if rule.measurement], [column.name for column in MEASUREMENT_COLUMNS]
        yield [rule.medicine for rule in rules if rule.medicine], list(MEDICINES.levels)
        yield [rule.allergy for rule in rules if rule.allergy], list(ALLERGIES.levels)
        yield list(self.caution_trigger_names), [*yes_no_names, *MEDICINES.levels]
        yield [name for test in tests for name in test.columns], list(STANDARD_COLUMNS_BY_NAME)
        yield [key for test in tests for key in test.regimens], list(self.regimens)
        yield [key for table in self.doses for key in table.regimens], list(self.regimens)
        yield [self.default_regimen], [*self.regimens, FIRST_OPEN]

        drug_lists = [
            *(getattr(rule, "drugs", ()) + getattr(rule, "without", ()) for rule in rules),
            *((*regimen.drugs, *regimen.durations) for regimen in regimens),
            *(caution.drugs for caution in self.cautions.values()),
            *(test.drugs + test.unless_drugs for test in tests),
            [table.drug for table in self.doses],
        ]
        yield [drug for drugs in drug_lists for drug in drugs], list(self.drugs)

    @model_validator(mode="after")
    def _validate_names(self) -> Self:
        """Reject an undeclared name, which would silently disable a rule or a caution."""
        for used_names, declared_names in self._list_references():
            for name in used_names:
                if name not in declared_names:
                    raise ValueError(describe_undeclared_name(name, declared_names))
        redefinable_names = {column.name for column in CLINICAL_COLUMNS}
        if reserved_names := self.questions.keys() & STANDARD_COLUMNS_BY_NAME.keys() - redefinable_names:
            raise ValueError(_("%s is a standard column, so it needs no entry under questions.") % min(reserved_names))
        for key, regimen in self.regimens.items():
            names = (key, regimen.name, *regimen.also_called)
            if any(self.regimen_aliases[normalise_name(name)] != key for name in names):
                raise ValueError(_("%s shares a name with another regimen.") % key)
        if len(self.dose_tables) < sum(len(table.regimens) for table in self.doses):
            raise ValueError(_("A drug has two dose tables for one regimen."))
        return self
