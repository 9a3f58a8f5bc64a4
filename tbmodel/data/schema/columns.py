"""Definitions of the standard columns. The parser, encoder, form, template and dictionary derive from them."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from tbmodel.language import N_, _

YES_NO = (N_("no"), N_("yes"))
SUSCEPTIBLE = N_("susceptible")
RESISTANT = N_("resistant")
NO_RESULT = N_("no result")
RESULT_LEVELS = (SUSCEPTIBLE, RESISTANT, NO_RESULT)
# The levels that a form offers, in its order, for the columns whose `levels` are a key.
DISPLAYED_LEVELS: dict[tuple[str, ...], tuple[str, ...]] = {
    YES_NO: YES_NO[::-1],
    RESULT_LEVELS: (RESISTANT, SUSCEPTIBLE),
}


class Column(BaseModel):
    """Name, type and valid values of one column. Field names are keys of column maps and stored bundles."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    kind: Literal["number", "count", "category", "district", "result", "text", "date", "list"]
    label: str
    levels: tuple[str, ...] = ()  # a value is its index here; that of a "list" is a bit mask of indices
    range: tuple[float, float] | None = None  # inclusive bounds of realistic values
    cap: int | None = None  # larger counts are clipped to this value
    unit: str = ""
    help: str = ""

    @property
    def is_numeric(self) -> bool:
        """Whether `kind` is "number" or "count"."""
        return self.kind in ("number", "count")

    @model_validator(mode="after")
    def _validate_range_and_levels(self) -> Self:
        has_valid_range = self.range is not None and self.range[0] < self.range[1]
        if self.is_numeric and not has_valid_range:
            message = _("a numeric column requires range = [minimum, maximum] with minimum < maximum; got %s")
            raise ValueError(message % list(self.range or ()))
        distinct_level_count = len({level.casefold() for level in self.levels})
        if self.kind == "category" and distinct_level_count < max(2, len(self.levels)):
            message = _(
                "a category requires at least 2 levels and no duplicates; got %(count)d, of which %(distinct)d distinct"
            )
            raise ValueError(message % {"count": len(self.levels), "distinct": distinct_level_count})
        return self


Schema = tuple[Column, ...]


def format_range(low: float, high: float, unit: str = "") -> str:
    """Format a numeric range in the current language, such as "0 to 110 years"."""
    template = _("%(low)g to %(high)g %(unit)s") if unit else _("%(low)g to %(high)g")
    return template % {"low": low, "high": high, "unit": _(unit)}


def _define_category(name: str, label: str, *levels: str, help: str = "") -> Column:
    return Column(name=name, kind="category", label=label, levels=levels or YES_NO, help=help)


def _define_count(name: str, label: str, cap: int, help: str) -> Column:
    return Column(name=name, kind="count", label=label, range=(0, 50), cap=cap, help=help)


def _define_result(name: str, label: str, help: str = "") -> Column:
    return Column(name=name, kind="result", label=label, levels=RESULT_LEVELS, help=help)


PREDICTORS: Schema = (
    Column(name="age", kind="number", label=N_("Age"), range=(0, 110), unit=N_("years"), help=N_("At diagnosis.")),
    _define_category("sex", N_("Sex"), N_("male"), N_("female")),
    Column(name="district", kind="district", label=N_("District"), help=N_("Any area of residence.")),
    _define_category("residence", N_("Residence"), N_("urban"), N_("rural")),
    _define_count("household_contacts", N_("Household contacts"), cap=11, help=N_("Above 11 counts as 11.")),
    _define_count("household_children", N_("Contacts aged 0–18"), cap=8, help=N_("Above 8 counts as 8.")),
    _define_category(
        "occupation", N_("Occupation"), N_("employed"), N_("disabled"), N_("retired"), N_("student"), N_("unemployed")
    ),
    _define_category(
        "education",
        N_("Education"),
        N_("none"),
        N_("primary"),
        N_("secondary"),
        N_("specialized secondary"),
        N_("higher"),
    ),
    _define_category("living_conditions", N_("Living conditions"), N_("satisfactory"), N_("unsatisfactory")),
    _define_category("time_abroad", N_("Time abroad")),
    _define_category("homeless", N_("Homeless")),
    _define_category("social_assistance", N_("Social assistance")),
    _define_category("incarcerated", N_("Ever in prison")),
    _define_category("previously_treated", N_("Treated for TB before")),
    _define_category("tb_site", N_("Site of TB"), N_("pulmonary"), N_("extrapulmonary")),
    _define_category(
        "treatment_history",
        N_("Treatment history"),
        N_("new"),
        N_("relapse"),
        N_("after loss to follow-up"),
        N_("after failure"),
        N_("other previously treated"),
        help=N_("WHO's registration group."),
    ),
    _define_category("microscopy", N_("Smear microscopy"), N_("negative"), N_("positive")),
)

# Grounds for suspecting FLQ resistance. A "yes" triggers a safeguard, and the model gives no risk.
SUSPICION_COLUMNS: Schema = (
    _define_category("prior_flq", N_("Over 4 weeks of an FLQ before"), help=N_("A safeguard, not a predictor.")),
    _define_category("flq_contact", N_("Contact of an FLQ-resistant case"), help=N_("A safeguard, not a predictor.")),
)

ELIGIBILITY_COLUMNS: Schema = (
    _define_category("pregnant", N_("Pregnant")),
    _define_category("breastfeeding", N_("Breastfeeding")),
    _define_category("severe_site", N_("CNS, bone, joint or miliary TB")),
    _define_category(
        "extensive_disease",
        N_("Extensive disease"),
        help=N_("Cavities on both sides, or wide damage. Under 15: any cavity, or disease on both sides."),
    ),
    _define_category(
        "prior_regimen_drugs",
        N_("Over a month of the regimens' drugs"),
        help=N_(
            "Bedaquiline, pretomanid, linezolid or delamanid; for BDLLfxC or a 9-month regimen, also its other "
            "second-line drugs. Answer no if resistance to those taken has been ruled out."
        ),
    ),
)
PLANNED_REGIMEN = Column(
    name="planned_regimen",
    kind="text",
    label=N_("Planned regimen"),
    help=N_("A regimen of the clinical file, such as bpalm or longer. It holds for this row."),
)

TEST_METHOD_SUFFIXES = ("", "_lj", "_mgit")
FLQ_DRUG_LABELS = {  # one label per entry of TEST_METHOD_SUFFIXES
    "ofx": (N_("Ofloxacin"), N_("Ofloxacin (LJ)"), N_("Ofloxacin (MGIT)")),
    "lfx": (N_("Levofloxacin"), N_("Levofloxacin (LJ)"), N_("Levofloxacin (MGIT)")),
    "mfx": (N_("Moxifloxacin"), N_("Moxifloxacin (LJ)"), N_("Moxifloxacin (MGIT)")),
}
FLQ_RESULT_COLUMNS: Schema = (
    _define_result(
        "flq", N_("FLQ result"), N_("A summary over the fluoroquinolones. Give this or the results by drug.")
    ),
    *(
        _define_result(drug + method, label)
        for drug in FLQ_DRUG_LABELS
        for method, label in zip(TEST_METHOD_SUFFIXES, FLQ_DRUG_LABELS[drug], strict=True)
    ),
)
RIFAMPICIN = _define_result(
    "xpert_rif", N_("Rifampicin result"), N_("Without this column, all rows are taken as RR-TB.")
)

TESTED_DRUG = Column(
    name="tested_drug", kind="text", label=N_("Drug tested"), help=N_("For a file with a row for each drug.")
)
TESTED_RESULT = Column(name="tested_result", kind="text", label=N_("Result for that drug"), help=N_("R or S."))

FLQ_DRUGS = (N_("levofloxacin"), N_("moxifloxacin"))
# The result column of each other drug, by the drug's name.
DRUG_RESULT_COLUMNS = {
    N_("bedaquiline"): _define_result("bdq", N_("Bedaquiline")),
    N_("linezolid"): _define_result("lzd", N_("Linezolid")),
    N_("pretomanid"): _define_result("pa", N_("Pretomanid")),
    N_("delamanid"): _define_result("dlm", N_("Delamanid")),
    N_("clofazimine"): _define_result("cfz", N_("Clofazimine")),
    N_("cycloserine"): _define_result("cs", N_("Cycloserine")),
    N_("ethionamide"): _define_result("eto", N_("Ethionamide")),
    N_("isoniazid"): _define_result("inh", N_("Isoniazid")),
    N_("ethambutol"): _define_result("emb", N_("Ethambutol")),
    N_("pyrazinamide"): _define_result("pza", N_("Pyrazinamide")),
    N_("streptomycin"): _define_result("stm", N_("Streptomycin")),
}
MUTATION_COLUMNS: Schema = (
    _define_category("katg", N_("katG mutation")),
    _define_category("inha", N_("inhA mutation")),
)
# The results that predict FLQ resistance, in the order of `stats.result_patterns`. They also change the regimen.
RESULT_PREDICTORS: Schema = (
    *(DRUG_RESULT_COLUMNS[drug] for drug in ("isoniazid", "ethambutol", "pyrazinamide", "streptomycin")),
    *MUTATION_COLUMNS,
)
# Each range excludes the values that the quantity takes in its other common units.
MEASUREMENT_COLUMNS: Schema = (
    Column(name="weight", kind="number", label=N_("Weight"), range=(0.5, 250), unit=N_("kg")),
    Column(name="height", kind="number", label=N_("Height"), range=(30, 230), unit=N_("cm")),
    Column(name="bmi", kind="number", label=N_("BMI"), range=(7, 80), unit=N_("kg/m²")),
    Column(name="haemoglobin", kind="number", label=N_("Haemoglobin"), range=(2, 22), unit=N_("g/dL")),
    Column(name="neutrophils", kind="number", label=N_("Neutrophils"), range=(0, 25), unit=N_("×10⁹/L")),
    Column(name="platelets", kind="number", label=N_("Platelets"), range=(1, 1500), unit=N_("×10⁹/L")),
    Column(name="qtcf", kind="number", label=N_("QTcF"), range=(250, 800), unit=N_("ms")),
    Column(name="albumin", kind="number", label=N_("Albumin"), range=(0.5, 7), unit=N_("g/dL")),
)
OTHER_MEDICINE = N_("other")
UNRECOGNISED_MEDICINE = N_("unrecognised")
MEDICINES = Column(
    name="medicines",
    kind="list",
    label=N_("Other medicines"),
    levels=(
        N_("efavirenz"),
        N_("zidovudine"),
        N_("protease inhibitor"),
        N_("rifamycin"),
        N_("inducing anticonvulsant"),
        N_("serotonergic"),
        N_("antacid or mineral"),
        N_("corticosteroid"),
        OTHER_MEDICINE,
        UNRECOGNISED_MEDICINE,
    ),
    help=N_("Names or abbreviations, such as TDF/3TC/EFV, or none."),
)
ALLERGIES = Column(
    name="allergies",
    kind="list",
    label=N_("Drug allergies"),
    levels=(*FLQ_DRUGS, *DRUG_RESULT_COLUMNS, OTHER_MEDICINE, UNRECOGNISED_MEDICINE),
    help=N_("Names of drugs, or none."),
)
RR_TB_CONTACT = _define_category("rr_tb_contact", N_("Contact of an RR-TB case"))
FINDING_COLUMNS: Schema = (
    _define_category("declines_contraception", N_("Premenopausal, and declines effective contraception")),
    _define_category("pericardial_tb", N_("Pericardial TB")),
    _define_category("extrapulmonary_beyond_nodes", N_("Extrapulmonary TB other than of lymph nodes")),
    _define_category("failed_bpalm", N_("BPaLM given before: failed, or stopped for pregnancy")),
    _define_category("high_liver_enzymes", N_("Liver enzymes over 3 times the upper limit")),
    _define_category("severe_neuropathy", N_("Neuropathy of grade 3 or 4")),
    _define_category("optic_neuritis", N_("Optic neuritis, now or before")),
    RR_TB_CONTACT,
)
FEMALE_ONLY_COLUMN_NAMES = ("pregnant", "breastfeeding", "declines_contraception")
# What changes a patient's drugs or doses, beyond ELIGIBILITY_COLUMNS. A column map may redefine any as a predictor.
CLINICAL_COLUMNS: Schema = (
    *FINDING_COLUMNS,
    MEDICINES,
    ALLERGIES,
    *MEASUREMENT_COLUMNS,
    *DRUG_RESULT_COLUMNS.values(),
    *MUTATION_COLUMNS,
)

ID = Column(name="id", kind="text", label=N_("Patient ID"), help=N_("Rows that share an id are one patient."))
SAMPLE_DATE = Column(
    name="flq_sample_date",
    kind="date",
    label=N_("Date of the FLQ sample"),
    help=N_("When the sample was taken. A model learns only from samples taken around diagnosis."),
)
DATE_COLUMNS: Schema = (
    Column(name="birth_date", kind="date", label=N_("Date of birth"), help=N_("Gives the age where that is empty.")),
    Column(name="diagnosis_date", kind="date", label=N_("Date of diagnosis"), help=N_("Gives the age and the year.")),
    SAMPLE_DATE,
)
FLQ_RESULT_DATE = Column(
    name="flq_result_date", kind="date", label=N_("Date of the FLQ result"), help=N_("When it was reported.")
)
OTHER_RESULTS_DATE = Column(
    name="other_results_date",
    kind="date",
    label=N_("Date of the other drugs' results"),
    help=N_("When they were reported. A model learns only from those that came before the FLQ result."),
)
RESULT_DATE_COLUMNS: Schema = (FLQ_RESULT_DATE, OTHER_RESULTS_DATE)  # read in a register only
AGE_UNIT = _define_category(
    "age_unit", N_("Unit of the age"), N_("years"), N_("months"), N_("weeks"), N_("days"), help=N_("If not years.")
)
YEAR = Column(
    name="year",
    kind="number",
    label=N_("Year of diagnosis"),
    range=(1950, 2100),
    help=N_("A model follows the level of resistance from year to year."),
)

STANDARD_COLUMNS: Schema = (
    ID,
    *PREDICTORS,
    *SUSPICION_COLUMNS,
    RIFAMPICIN,
    *FLQ_RESULT_COLUMNS,
    *DATE_COLUMNS,
    *RESULT_DATE_COLUMNS,
    YEAR,
    *ELIGIBILITY_COLUMNS,
    *CLINICAL_COLUMNS,
    PLANNED_REGIMEN,
    TESTED_DRUG,
    TESTED_RESULT,
    AGE_UNIT,
)
STANDARD_COLUMNS_BY_NAME = {column.name: column for column in STANDARD_COLUMNS}
# The standard columns that a column map may declare under [predictors]. Only RESULT_PREDICTORS are used otherwise.
REDEFINABLE_COLUMNS: Schema = (*ELIGIBILITY_COLUMNS, *CLINICAL_COLUMNS, PLANNED_REGIMEN)

SIMULATED_ID_PREFIX = "SIM-"
SIMULATED_DISTRICT_PREFIX = "Simulated "
