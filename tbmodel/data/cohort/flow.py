"""Participant flow: the number of rows that each inclusion criterion removes."""

import numpy as np
from pydantic import BaseModel

from tbmodel.data.cohort.inclusion import Inclusion
from tbmodel.language import _, format_count, ngettext
from tbmodel.storage.serialization import stored_as


class CohortFlow(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """Row counts of a register. `read` equals `used` plus the five exclusion counts. Fields are JSON output keys."""

    read: int
    repeated: int = 0  # additional rows of an episode, merged into its representative row
    not_rr_tb: int
    no_flq_result: int
    suspected: int = 0  # tested, with a ground for suspicion
    low_coverage: int = stored_as("hardly_tested", default=0)  # tested, in a low-coverage group
    used: int
    resistant: int  # among the used rows
    distinct_patients: int  # among the used rows

    def describe(self) -> str:
        """Summarise the counts in one sentence in the current language."""
        clauses = []
        if self.repeated:
            clauses.append(_("%s joined to another row of the patient") % format_count(self.repeated))
        clauses.append(_("%s not RR-TB") % format_count(self.not_rr_tb))
        clauses.append(_("%s with no FLQ result") % format_count(self.no_flq_result))
        if self.suspected:
            clauses.append(_("%s with a ground for suspicion") % format_count(self.suspected))
        if self.low_coverage:
            clauses.append(_("%s in a group that was hardly ever tested") % format_count(self.low_coverage))
        counts = {"used": format_count(self.used), "resistant": format_count(self.resistant)}
        clauses.append(_("%(used)s used (%(resistant)s FLQ-resistant)") % counts)
        message = ngettext("%(count)s row read: %(groups)s.", "%(count)s rows read: %(groups)s.", self.read)
        return message % {"count": format_count(self.read), "groups": ", ".join(clauses)}


def compute_cohort_flow(inclusion: Inclusion, patient_indices: np.ndarray) -> CohortFlow:
    """Count the rows that each criterion removes. `patient_indices` has one entry per included row."""
    return CohortFlow(
        read=len(inclusion.is_representative),
        repeated=int((~inclusion.is_representative).sum()),
        not_rr_tb=int((inclusion.is_representative & ~inclusion.is_rr_tb).sum()),
        no_flq_result=int((inclusion.is_rr_tb & ~inclusion.is_tested).sum()),
        suspected=int((inclusion.is_tested & inclusion.is_suspected).sum()),
        low_coverage=int((inclusion.is_tested & inclusion.is_eligible & ~inclusion.is_covered).sum()),
        used=int(inclusion.is_included.sum()),
        resistant=int((inclusion.is_included & inclusion.is_resistant).sum()),
        distinct_patients=len(np.unique(patient_indices)),
    )
