"""Tests that unread evidence of resistance blocks the FLQ recommendation, and is marked as suspicious for review."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tbmodel.errors import InputError
from tbmodel.tables.reader import Upload
from tests.support.predictions import PATIENTS, format_outcomes, predict_after_clearing_ordinary_texts, predict_upload
from tests.support.registers import build_workbook, make_csv_upload, parse_cohort, to_rows

FLQ_ALIASES = [
    "FLQ",
    "FQ",
    "Lfx",
    "MFX",
    "Mox",
    "LVX",
    "ofloxacin",
    "Fluoroquinolones",
    "Ciprofloxacin",
    "gyrA",
    "SL-LPA",
    "ФХ",
    "Левофлоксацин",
    "фторхінолони",
    "moxifloxacină",
    "lévofloxacine",
    "levofloxacino",
    "Lfх",
    "second-line",
]
HEADER_TEMPLATES = [
    "{}",
    "{} DST",
    "{} result (validated)",
    "dst_{}_mgit",
    "{} 0.25",
    "ТЛЧ {}",
    "Rezultat {}",
    "{} update",
    "{}/INH",
    "res{}",
    "{} date or result",
    "Résistance {}",
    "{} (ward lab)",
]
RESISTANT_VALUES = [
    "R",
    "r",
    "Res",
    "RESISTANT",
    "resistant (high level)",
    "уст.",
    "устойчив",
    "стійкий",
    "rezistent",
    "résistant",
    "resistente",
    "R?",
    "R*",
]
AMBIGUOUS_CODES = ["1", "2", "yes", "+", "detected", "MUT3C", ">4", "x", "да", "#REF!"]
RESISTANCE_REMARKS = [
    "pre-XDR",
    "preXDR-TB",
    "XDR",
    "пре-ШЛУ",
    "ШЛС-ТБ",
    "TB-XDR",
    "TB pré-UR",
    "gyrA D94G",
    "A90V",
    "p.Asp94Gly",
    "HRES+Lfx",
    "FQ res on LPA, call lab",
    "устойчивость к фторхинолонам",
    "rezistent la ofloxacină",
    "resistente a quinolonas",
    "extensively drug-resistant",
    "resistant to all drugs",
    "MTB DETECTED;FLQ Resistance DETECTED",
    "Low FLQ Resistance DETECTED",
    "INH R; Mfx R",
    "brother has XDR",
    "FLQ resistance not excluded",
]
# These hold a patient in a list, but do not stop training.
SUSPICIOUS_REMARKS = ["resistant to H and Lxf", "took moxi for 3 months", "previously treated for MDR-TB"]
NEUTRAL_HEADERS = [
    "Remarks",
    "Примечание",
    "observații",
    "Q7",
    "",
    "Diagnosis",
    "ward",
    "HIV",
    "Isoniazid",
    "occupation",
    "Name",
]

FLQ_HEADER_STRATEGY = st.builds(str.format, st.sampled_from(HEADER_TEMPLATES), st.sampled_from(FLQ_ALIASES))
FINDING_STRATEGY = st.one_of(
    st.tuples(
        FLQ_HEADER_STRATEGY,
        st.sampled_from(RESISTANT_VALUES + AMBIGUOUS_CODES),
    ),
    st.tuples(
        st.sampled_from(["Q7", "Second test", "Result", "DST", "Hain", "resistance", ""]),
        st.sampled_from(RESISTANT_VALUES),
    ),
    st.tuples(st.sampled_from(NEUTRAL_HEADERS), st.sampled_from(RESISTANCE_REMARKS + SUSPICIOUS_REMARKS)),
)


def build_list_with_finding(layout, patient_index, header, cell):
    """Return `PATIENTS` as an upload, with `cell` recorded under `header` for one patient in the given `layout`."""
    patient_id = PATIENTS.id[patient_index]
    main_rows = to_rows(PATIENTS)
    lab_rows_by_layout = {
        "sheet": [["Patient ID", header], [patient_id, cell]],
        "sheet first": [["Laboratory"], [], ["id", "x", header], [patient_id.lower(), "", cell]],
        "sheet with its own header": [["Nr", header], [patient_id.replace("-", ""), cell]],
    }
    if layout in lab_rows_by_layout:
        sheets = {"Patients": main_rows, "Lab": lab_rows_by_layout[layout]}
        if layout == "sheet first":
            sheets = dict(reversed(sheets.items()))
        return Upload("list.xlsx", build_workbook(sheets))

    base_headers, *patient_rows = main_rows
    headers = [base_headers[0], header, *base_headers[1:]]
    rows = [[row[0], "", *row[1:]] for row in patient_rows]
    extra_row_by_layout = {
        "own row": [patient_id, cell, "", ""],
        "row below": ["", cell, "", ""],
        "other episode": [patient_id, cell, 20, "yes"],
    }
    if layout in extra_row_by_layout:
        rows.insert(patient_index + 1, extra_row_by_layout[layout])
    elif layout == "row for each drug":
        headers = [*base_headers, "drug", "result"]
        rows = [[*row, "Rifampicin", "R"] for row in patient_rows]
        rows.append([*patient_rows[patient_index], header, cell])
    else:
        rows[patient_index][1] = cell
    if layout == "beside a susceptible result":
        headers.append("flq")
        rows = [[*row, "S"] for row in rows]
    return make_csv_upload(pd.DataFrame([headers, *rows]).to_csv(index=False, header=False))


LAYOUTS = [
    "column",
    "own row",
    "row below",
    "other episode",
    "beside a susceptible result",
    "row for each drug",
    "sheet",
    "sheet first",
    "sheet with its own header",
]


@pytest.mark.slow
@settings(max_examples=400)
@given(st.sampled_from(LAYOUTS), st.integers(0, 7), FINDING_STRATEGY, st.sampled_from([str, str.upper, str.lower]))
def test_predict_never_recommends_flq_for_resistance_in_any_layout(layout, patient_index, finding, convert_case):
    upload = build_list_with_finding(layout, patient_index, *map(convert_case, finding))
    predictions = predict_upload(upload)
    is_target = predictions.id == PATIENTS.id[patient_index]
    assert is_target.any()
    assert "FLQ" not in set(predictions.recommendation[is_target])
    assert predictions.risk[is_target].isna().all()
    if layout in ("column", "own row", "other episode"):  # elsewhere, the text may concern any patient
        assert set(predictions.recommendation[~is_target]) == {"FLQ"}


@given(
    st.tuples(FLQ_HEADER_STRATEGY, st.sampled_from(RESISTANT_VALUES))
    | st.tuples(st.sampled_from(NEUTRAL_HEADERS), st.sampled_from(RESISTANCE_REMARKS))
)
def test_read_cohort_counts_resistance_evidence_or_raises(finding):
    try:
        cohort = parse_cohort(build_list_with_finding("beside a susceptible result", 3, *finding).content)
    except InputError as error:
        assert finding[1][:20] in str(error)
    else:
        assert cohort.dataset.is_resistant.sum() == 1


@pytest.mark.parametrize(
    ("header", "flagged_value"),
    [
        ("Prior FLQ use", "1"),
        ("Contact with resistant case", "yes"),
        ("Previous MDR treatment", "да"),
        ("Lfx susceptible", "no"),
        ("Date of XDR diagnosis", "2024-01-05"),
        ("Previous Lfx result", "R"),
        ("GeneXpert", "negative"),
        ("RR-TB confirmed", "no"),
        ("Drug resistance type", "DS-TB"),
        ("Remarks", "Rif sensitive on repeat"),
        ("Remarks", "culture grew NTM"),
        ("Regimen", "6 Bdq-Lfx-Lzd"),
    ],
)
def test_suspicious_cell_holds_only_its_row_and_is_quoted(header, flagged_value):
    text = f"id,age,{header}\nA,60,{flagged_value}\nB,60,"
    predictions = predict_after_clearing_ordinary_texts(text)
    assert format_outcomes(predictions) == "review model"
    assert f'{header}: "{flagged_value}"' in predictions.note[0]
    assert format_outcomes(predict_upload(text, columns={"ignore": [header]})) == "model model"


def test_parsed_result_does_not_exempt_a_row_from_review():
    assert format_outcomes(predict_upload("age,flq,Notes\n60,R,allergic to DLM\n61,S,moved")) == "review review"


def test_rows_are_linked_by_identifier_or_name():
    assert format_outcomes(predict_upload("Card,age,lfx\nK1,60,\nK2,60,\nK1,,R")) == "review model DLM"
    assert (
        format_outcomes(predict_upload("sample,Name,age,lfx\n1,Ana B,60,\n2,Ana B,60,R\n3,Ion C,60,"))
        == "review DLM model"
    )
    assert format_outcomes(predict_upload("id,age,flq\nб/н,60,R\nб/н,60,")) == "DLM model"
