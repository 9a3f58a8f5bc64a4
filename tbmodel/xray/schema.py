"""CheXaid's eight covariates and six findings, and the columns of a manifest."""

from tbmodel.data.schema.columns import STANDARD_COLUMNS_BY_NAME, YES_NO, Column, Schema
from tbmodel.language import N_


def _build_numeric_column(name: str, label: str, unit: str, minimum: float, maximum: float) -> Column:
    return Column(name=name, kind="number", label=label, unit=unit, range=(minimum, maximum))


def build_yes_no_column(name: str, label: str) -> Column:
    """Return a categorical column with the levels `YES_NO`."""
    return Column(name=name, kind="category", label=label, levels=YES_NO)


COVARIATES: Schema = (
    STANDARD_COLUMNS_BY_NAME["age"],
    build_yes_no_column("previous_tb", N_("Previous TB")),
    build_yes_no_column("on_art", N_("On ART")),
    _build_numeric_column("temperature", N_("Temperature"), "°C", 30, 44),
    _build_numeric_column("oxygen_saturation", N_("Oxygen saturation"), "%", 40, 100),
    _build_numeric_column("haemoglobin", N_("Haemoglobin"), N_("g/dL"), 1, 25),
    _build_numeric_column("cd4", N_("CD4 count"), N_("cells/µL"), 0, 4000),
    _build_numeric_column("white_cell_count", N_("White cell count"), N_("10⁹/L"), 0, 200),
)
FINDINGS: Schema = (
    build_yes_no_column("micronodules", N_("Micronodules")),
    build_yes_no_column("nodules", N_("Nodules")),
    build_yes_no_column("ground_glass", N_("Ground glass")),
    build_yes_no_column("consolidation", N_("Consolidation")),
    build_yes_no_column("cavitation", N_("Cavitation")),
    build_yes_no_column("effusion", N_("Effusion")),
)
LUNG_BOX_COLUMNS: Schema = (
    _build_numeric_column("lung_left", N_("Lung box, left"), "", 0, 20_000),
    _build_numeric_column("lung_top", N_("Lung box, top"), "", 0, 20_000),
    _build_numeric_column("lung_right", N_("Lung box, right"), "", 0, 20_000),
    _build_numeric_column("lung_bottom", N_("Lung box, bottom"), "", 0, 20_000),
)
TB_COLUMN = build_yes_no_column("tb", N_("TB"))
OTHER_DISEASE_COLUMN = build_yes_no_column("other_disease", N_("Other chest disease"))
PREVALENCE_RANGE = (0.01, 99)  # percent
TEXT_COLUMNS: Schema = tuple(Column(name=name, kind="text", label=name) for name in ("id", "image", "patient"))

# Finding name -> columns of the National Library of Medicine's table (Yang et al. 2022), which lacks ground glass.
NLM_FINDINGS = {
    "micronodules": ("Miliary", "Clustered_Nodule_(2mm-5mm_apart)"),
    "nodules": ("Single_Nodule_(non-calcified)", "Calcified_Nodule"),
    "consolidation": ("Severe_Infiltrate_(Consolidation)",),
    "cavitation": ("Cavity",),
    "effusion": ("Pleural_Effusion",),
}
