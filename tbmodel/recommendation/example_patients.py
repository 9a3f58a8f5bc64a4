"""Fictional example patients for demonstrations."""

from typing import NamedTuple

from tbmodel.data.parsing.patients import PatientInputs
from tbmodel.language import N_


class ExamplePatient(NamedTuple):
    """A titled set of answers that fills in the patient form."""

    title: str
    answers: PatientInputs
    country: str | None = None  # ISO 3166 alpha-3 code; None keeps the session's setting


_COMMON_ANSWERS: dict[str, str | float] = {
    "xpert_rif": "resistant",
    "prior_flq": "no",
    "flq_contact": "no",
    "tb_site": "pulmonary",
    "severe_site": "no",
    "prior_regimen_drugs": "no",
    "medicines": "no",
    "allergies": "no",
}
_FIRST_EPISODE: PatientInputs = _COMMON_ANSWERS | {
    "age": 58,
    "sex": "female",
    "weight": 61,
    "pregnant": "no",
    "breastfeeding": "no",
    "declines_contraception": "no",
    "previously_treated": "no",
    "treatment_history": "new",
    "incarcerated": "no",
    "living_conditions": "satisfactory",
}
_RELAPSE: PatientInputs = _COMMON_ANSWERS | {
    "age": 27,
    "sex": "male",
    "weight": 58,
    "previously_treated": "yes",
    "treatment_history": "relapse",
    "incarcerated": "yes",
    "living_conditions": "unsatisfactory",
}

# Keyed by the name used in URLs.
EXAMPLE_PATIENTS = {
    "first-episode": ExamplePatient(N_("Age 58, first episode"), _FIRST_EPISODE),
    "treated-before": ExamplePatient(N_("Age 27, treated before"), _RELAPSE),
    "in-india": ExamplePatient(N_("Age 58, first episode, in India"), _FIRST_EPISODE, "IND"),
    "contact": ExamplePatient(N_("Contact of a resistant case"), {**_FIRST_EPISODE, "flq_contact": "yes"}),
}
