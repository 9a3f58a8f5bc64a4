"""What the treatment plan needs to know of a patient, beyond the safeguards and the eligibility rules."""

from functools import partial
from typing import NamedTuple

import numpy as np

from tbmodel.data.parsing.clinical_values import get_clinical_values, has_list_level, is_resistant
from tbmodel.data.parsing.parsed_table import ColumnValues
from tbmodel.data.schema.columns import (
    ALLERGIES,
    MEDICINES,
    RIFAMPICIN,
    RR_TB_CONTACT,
    STANDARD_COLUMNS_BY_NAME,
    UNRECOGNISED_MEDICINE,
    YES_NO,
)
from tbmodel.guideline.rules import get_answers
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.recommendation.encoded_array import EncodedArray, encode_mask, encode_names, map_rows

CHILD_AGE_LIMIT = 15  # years, exclusive; WHO's limit for children in its rules on extent and site


class PatientFacts(NamedTuple):
    """The facts of one patient. Each set holds column names, or levels of the `medicines` column."""

    unknown_inputs: frozenset[str]
    unrecognised_lists: frozenset[str]  # `medicines` or `allergies`, if it has an entry that was not recognised
    caution_triggers: frozenset[str]  # the `urgent_for` names that hold
    is_child_contact: bool  # a child who has had contact with RR-TB


def find_unknown_rows(patients: ColumnValues, name: str) -> np.ndarray:
    """Return a mask of the rows without a value in column `name`.

    A list with no rifampicin column is taken to be all RR-TB, so that result is then never unknown.
    """
    column = patients.columns[name]
    if name == RIFAMPICIN.name and name not in patients.values:
        return np.zeros(len(patients), bool)
    if column.levels == YES_NO and STANDARD_COLUMNS_BY_NAME.get(name, column).levels == YES_NO:
        return np.isnan(get_answers(patients, name))
    if name not in STANDARD_COLUMNS_BY_NAME:
        return np.isnan(patients.get_values(name))
    values = get_clinical_values(patients, name)
    return np.isnan(is_resistant(values) if column.kind == "result" else values)


def find_trigger_rows(patients: ColumnValues, name: str) -> np.ndarray:
    """Return a mask of the rows that take the medicine `name`, or else answer yes to the question `name`."""
    if name in MEDICINES.levels:
        return has_list_level(get_clinical_values(patients, MEDICINES.name), MEDICINES, name) == 1
    return get_answers(patients, name) == 1


def find_child_contacts(patients: ColumnValues) -> np.ndarray:
    """Return a mask of the children who have had contact with an RR-TB case, FLQ-resistant or not."""
    is_contact = (get_answers(patients, RR_TB_CONTACT.name) == 1) | (get_answers(patients, "flq_contact") == 1)
    return is_contact & (patients.get_values("age") < CHILD_AGE_LIMIT)


def collect_patient_facts(guideline: ClinicalGuideline, patients: ColumnValues) -> EncodedArray[PatientFacts]:
    """Return the `PatientFacts` of each row."""
    encode = partial(encode_names, row_count=len(patients))
    unrecognised_masks = {
        column.name: has_list_level(get_clinical_values(patients, column.name), column, UNRECOGNISED_MEDICINE) == 1
        for column in (MEDICINES, ALLERGIES)
    }
    return map_rows(
        PatientFacts,
        encode({name: find_unknown_rows(patients, name) for name in guideline.plan_input_names}),
        encode(unrecognised_masks),
        encode({name: find_trigger_rows(patients, name) for name in guideline.caution_trigger_names}),
        encode_mask(find_child_contacts(patients), default=False),
    )
