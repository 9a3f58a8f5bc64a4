"""Detection of the TB information system that exported a table, from its headers."""

from typing import NamedTuple

from tbmodel.language import N_
from tbmodel.tables.text import normalise_name


class SourceSystem(NamedTuple):
    """A TB information system that has a shipped column map."""

    title: str
    header_signatures: tuple[tuple[str, ...], ...]  # an export contains every header of at least one signature
    # True if the cells cannot be parsed without the map and the headers are distinctive: it is applied automatically.
    is_map_required: bool = False


SOURCE_SYSTEMS = {
    "dhis2": SourceSystem(
        N_("DHIS2"),
        (
            ("Xpert - Rif", "Xpert - MTB"),
            ("LPA (Rif/Inh) - Rif",),
            ("iDST LM - Lfx",),
            ("GEN - Sex",),
            ("TB CS - Lab - Xpert MTB/RIF results - Rif",),
            ("TB CS - Resistance Classification",),
        ),
    ),
    "endtb": SourceSystem(N_("endTB"), (("Registration Number", "Subclassification for confirmed"),)),
    "nikshay": SourceSystem(N_("Ni-kshay"), (("Episode_ID", "Type_of_Case"),)),
    "redcap": SourceSystem(N_("REDCap"), (("redcap_repeat_instrument",), ("redcap_event_name",))),
    "tbprofiler": SourceSystem(
        N_("TBProfiler"),
        (("sample", "drtype", "rifampicin"), ("sample", "DR_type", "rifampicin")),
        is_map_required=True,
    ),
    "whonet": SourceSystem(
        N_("WHONET"), (("ORGANISM", "SPEC_DATE"), ("Identification number", "Organism", "Specimen date"))
    ),
}


def detect_source_system(headers: list[str]) -> str | None:
    """Return the first key of `SOURCE_SYSTEMS` whose signature matches `headers`, or None. Keys are map names."""
    header_keys = {normalise_name(header) for header in headers}
    for name, system in SOURCE_SYSTEMS.items():
        for signature in system.header_signatures:
            if header_keys.issuperset(map(normalise_name, signature)):
                return name
    return None
