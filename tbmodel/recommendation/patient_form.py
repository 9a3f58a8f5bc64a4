"""The questions of the patient form, and which of them can change one patient's plan."""

from typing import NamedTuple

from tbmodel.data.schema.columns import (
    ALLERGIES,
    DRUG_RESULT_COLUMNS,
    FEMALE_ONLY_COLUMN_NAMES,
    MEDICINES,
    MUTATION_COLUMNS,
    RESULT_PREDICTORS,
    RIFAMPICIN,
    RR_TB_CONTACT,
    STANDARD_COLUMNS_BY_NAME,
    SUSPICION_COLUMNS,
    Schema,
)
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.recommendation.patient_assessment import PatientAssessment
from tbmodel.recommendation.patient_facts import CHILD_AGE_LIMIT
from tbmodel.recommendation.treatment_plan import list_unknown_inputs

SAFEGUARD_COLUMNS = (RIFAMPICIN, STANDARD_COLUMNS_BY_NAME["flq"], *SUSPICION_COLUMNS)
_BASIC_NAMES = ("age", "weight", "sex")  # asked of every patient, even if the model does not use them


class FormColumns(NamedTuple):
    """The columns of the patient form, by section. Each column is in one section."""

    basics: Schema  # the model's other predictors, with age, sex and weight
    safeguards: Schema
    result_predictors: Schema  # the other drugs' results that the model uses
    eligibility: Schema  # the questions that must be answered before "start", with medicines and allergies
    findings: Schema  # measurements and other findings, which never block
    results: Schema  # the remaining results and mutations

    @property
    def columns(self) -> Schema:
        """Return the columns of every section."""
        return tuple(column for section in self for column in section)

    def split_basics(self, input_schema: Schema) -> tuple[Schema, Schema]:
        """Return the age and the predictors in `input_schema`; and the basic columns that only the regimen needs."""
        risk_columns = tuple(column for column in self.basics if column in input_schema or column.name == "age")
        return risk_columns, tuple(column for column in self.basics if column not in risk_columns)


def build_form_columns(input_schema: Schema, guideline: ClinicalGuideline) -> FormColumns:
    """Return the form's columns for a model with `input_schema` and the rules of `guideline`."""
    basics = {name: STANDARD_COLUMNS_BY_NAME[name] for name in _BASIC_NAMES}
    result_predictors = tuple(column for column in input_schema if column in RESULT_PREDICTORS)
    basics |= {column.name: column for column in input_schema if column not in result_predictors}
    included_names = {*basics, *(column.name for column in (*SAFEGUARD_COLUMNS, *result_predictors))}
    others = [column for column in (*guideline.required_columns, RR_TB_CONTACT) if column.name not in included_names]
    rules = [rule for regimen_rules in guideline.rules_by_regimen.values() for rule in regimen_rules]
    blocking_names = {name for rule in rules if rule.ask for name in rule.input_names}
    blocking_names |= {MEDICINES.name, ALLERGIES.name, RR_TB_CONTACT.name}
    results = tuple(column for column in others if column in (*DRUG_RESULT_COLUMNS.values(), *MUTATION_COLUMNS))
    others = [column for column in dict.fromkeys(others) if column not in results]
    return FormColumns(
        basics=tuple(basics.values()),
        safeguards=SAFEGUARD_COLUMNS,
        result_predictors=result_predictors,
        eligibility=tuple(column for column in others if column.name in blocking_names),
        findings=tuple(column for column in others if column.name not in blocking_names),
        results=results,
    )


def select_relevant_columns(columns: Schema, assessment: PatientAssessment) -> Schema:
    """Return those of `columns` that are answered, or whose answer can still change the patient's plan.

    An answer that is in force always stays on the form. A question about pregnancy is dropped for a male patient,
    unless it was answered yes.
    """
    scored_patients = assessment.scored_patients
    answers = assessment.answers
    facts = scored_patients.facts[0]
    flq_result = scored_patients.screening.flq_result[0]
    eligibility = scored_patients.selections[0].eligibility
    open_rules = eligibility[flq_result].open_rules if eligibility else ()
    names = list_unknown_inputs(open_rules, facts) | {MEDICINES.name, ALLERGIES.name}
    is_child = scored_patients.patients.get_values("age")[0] < CHILD_AGE_LIMIT
    if is_child and RIFAMPICIN.name in facts.unknown_inputs:
        names.add(RR_TB_CONTACT.name)
    names |= {name for name, answer in answers.items() if answer is not None}
    if answers.get("sex") == "male":
        names -= {name for name in FEMALE_ONLY_COLUMN_NAMES if answers.get(name) != "yes"}
    return tuple(column for column in columns if column.name in names)
