"""Reading register files end to end: encodings, layouts, malformed input and size limits."""

import datetime
import io
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tbmodel
from tbmodel.errors import InputError
from tbmodel.tables import limits
from tbmodel.tables.reader import Upload
from tests.support.registers import (
    FAST_TRAINING_OPTIONS,
    build_dataset,
    build_workbook,
    make_csv_upload,
    parse_cohort,
    to_rows,
)

SMALL_REGISTER = tbmodel.simulate(60, seed=3)


@pytest.mark.slow
@given(
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1251"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    convert_case=st.sampled_from([str.upper, str.lower, str.title]),
    title=st.sampled_from(["", "Register, 2024\n", "RR-TB\n\nexported today\n"]),
    padding=st.sampled_from(["", " "]),
    has_decimals=st.booleans(),
    empty_row_index=st.integers(1, 60),
)
def test_read_cohort_is_invariant_to_csv_formatting(
    separator, encoding, newline, convert_case, title, padding, has_decimals, empty_row_index
):
    table = SMALL_REGISTER.astype(str).fillna("")
    if has_decimals:
        table["age"] += ".0" if separator == "," else ",0"
    lines = [separator.join(padding + convert_case(cell) + padding for cell in row) for row in to_rows(table)]
    lines[empty_row_index:empty_row_index] = ["", separator * 5]
    text = (title + "\n".join(lines)).replace("\n", newline)
    cohort = parse_cohort(text, encoding=encoding)
    assert cohort.dataset.fingerprint == build_dataset(SMALL_REGISTER).fingerprint
    assert cohort.is_simulated


def format_result_rows(rows):
    """Format `(xpert_rif, flq)` pairs as a CSV register with unique ids."""
    lines = [f"P{index},40,{rifampicin},{flq}" for index, (rifampicin, flq) in enumerate(rows)]
    return "\n".join(["id,age,xpert_rif,flq", *lines])


RESULT_CELLS = st.sampled_from(["R", "S", "", "contaminated"])
RESULT_ROWS = st.lists(st.tuples(RESULT_CELLS, RESULT_CELLS), min_size=1, max_size=15)


@given(rows=RESULT_ROWS)
def test_read_cohort_assigns_each_generated_row_to_expected_flow_category(rows):
    rr_tb_results = [flq for rifampicin, flq in rows if rifampicin == "R"]
    expected_outcomes = [flq == "R" for flq in rr_tb_results if flq in ("R", "S")]
    cohort = parse_cohort(format_result_rows(rows))
    assert cohort.flow.read == len(rows)
    assert cohort.flow.not_rr_tb == len(rows) - len(rr_tb_results)
    assert cohort.flow.no_flq_result == len(rr_tb_results) - len(expected_outcomes)
    assert cohort.flow.used == len(expected_outcomes)
    assert cohort.dataset.is_resistant.tolist() == expected_outcomes


@given(rows=RESULT_ROWS, row_index=st.integers(0, 14), invalid_value=st.text("qwz7", min_size=3, max_size=8))
def test_read_cohort_reports_value_and_row_of_corrupted_result(rows, row_index, invalid_value):
    row_index %= len(rows)
    corrupted_rows = [*rows[:row_index], ("R", invalid_value), *rows[row_index + 1 :]]
    with pytest.raises(InputError) as error:
        parse_cohort(format_result_rows(corrupted_rows))
    assert f'Column "flq": 1 value is not understood: "{invalid_value}" (rows {row_index + 2})' in str(error.value)


@given(
    prefix=st.sampled_from([b"", b"PK\x03\x04", b"age,flq\n"]),
    body=st.binary(max_size=200) | st.text('ab1,;"\n\t flq age R', max_size=80).map(str.encode),
)
def test_read_cohort_raises_only_input_error_on_arbitrary_bytes(prefix, body):
    with suppress(InputError):
        parse_cohort(prefix + body)


def test_reformatted_workbook_gives_same_bundle_and_predictions(register, bundle):
    reformatted = register.rename(columns=str.upper).replace({"male": "M", "female": "F", "R": "Res", "yes": "Y"})
    sheets = {"Notes": [["About"]], "Data": [["Register"], [], *to_rows(reformatted)]}
    upload = Upload("export.xlsx", build_workbook(sheets))
    workbook_bundle = tbmodel.train(upload, **FAST_TRAINING_OPTIONS)
    assert workbook_bundle.version == bundle.version
    assert workbook_bundle.summary()["out_of_sample"] == bundle.summary()["out_of_sample"]
    expected_risks = tbmodel.predict(bundle, register, ignore_results=True).risk
    assert tbmodel.predict(workbook_bundle, upload, ignore="Notes", ignore_results=True).risk.equals(expected_risks)


@pytest.mark.parametrize(
    ("encoding", "districts"),
    [
        ("cp1251", ["Київ", "Одеса", "Харків", "Львів"]),
        ("cp1250", ["Chişinău", "Bălţi", "Făleşti", "Hînceşti"]),
        ("cp1252", ["Bogotá", "Nariño", "Cali", "Delhi – North"]),
        ("utf-16-le", ["Київ", "Bălți", "पुणे", "Cali"]),
        ("cp1252", ["São Paulo", "Maranhão", "Goiás", "Pará"]),
    ],
)
def test_read_cohort_detects_windows_encodings(encoding, districts):
    text = SMALL_REGISTER.assign(district=districts * 15).to_csv(index=False, sep=";")
    assert set(parse_cohort(text, encoding=encoding).districts) == set(districts)


def test_read_cohort_detects_cp1251_in_short_file():
    cohort = parse_cohort("age;previously_treated;flq\n40;да;R\n50;нет;S", encoding="cp1251")
    assert cohort.dataset.features[:, 1].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("text", "expected_fragments"),
    [
        ("sex,flq\n1,R\n2,S", ['"sex"', '"1", "2"', "rows 2, 3", "[values.sex]"]),
        ("homeless,flq\n1,R\n2,S", ['"1", "2"']),
        ("Title\nage,flq\n30,R\n40,low-level", ['"low-level"', "rows 4", "[values.flq]"]),
        ("age,flq\n30,1\n40,0", ["[values.flq]"]),
        ("dob,diagnosis_date,flq\n01/02/1980,03/04/2020,R", ['"01/02/1980"', "rows 2", 'date_order = "day-first"']),
        ("age,Age,flq\n1,2,R", ["two columns for age"]),
        ("age,flq\n30,R\n40,5,S", ["Row 3 has more cells"]),
        ("age,flq,Moxifloxacin 0.25\n30,S,1", ['"Moxifloxacin 0.25"', "ignore = "]),
        ("age,sex\n30,m", ["no FLQ result"]),
        ("age,flq\n", ["no patients"]),
        ("", ["empty"]),
    ],
)
def test_read_cohort_error_names_cause_of_ambiguity(text, expected_fragments):
    with pytest.raises(InputError) as error:
        parse_cohort(text)
    for fragment in expected_fragments:
        assert fragment in str(error.value)


def test_read_cohort_requires_sheet_key_for_equivalent_sheets():
    rows = [["id", "dob", "diagnosis_date", "flq"], ["007", datetime.date(1980, 2, 1), datetime.date(2020, 1, 2), "R"]]
    workbook = build_workbook({"2020": rows, "2021": rows + rows[1:]})
    with pytest.raises(InputError, match="sheet = "):
        parse_cohort(workbook)
    assert parse_cohort(workbook, 'sheet = "2021"').flow.read == 2


def test_read_cohort_rejects_result_sheet_with_unmatched_ids():
    workbook = build_workbook({"Patients": to_rows(SMALL_REGISTER), "Lab": [["id", "flq"], ["1", "R"]]})
    with pytest.raises(InputError, match='sheet "Lab" has results'):
        parse_cohort(workbook)


def test_read_cohort_enforces_size_limits(monkeypatch):
    sparse_workbook = build_workbook({"Data": {0: ["age", "flq"], 1_000_000: [None] * 400 + ["x"]}})
    with pytest.raises(InputError, match="cells; the limit"):
        parse_cohort(sparse_workbook)
    with pytest.raises(InputError, match="columns; the limit"):
        parse_cohort("a," * 600 + "\n1")
    zip_bomb = io.BytesIO()
    with zipfile.ZipFile(zip_bomb, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b" " * 3_000_000)
    monkeypatch.setattr(limits, "MAX_BYTES", 1_000_000)
    with pytest.raises(InputError, match="holds 3 MB"):
        parse_cohort(zip_bomb.getvalue())


@pytest.mark.parametrize("notes", [('"', '"'), ('"big', '"small')])
def test_read_cohort_rejects_unbalanced_quote_that_spans_rows(notes):
    with pytest.raises(InputError, match="quotation mark in row 3 runs on"):
        parse_cohort("id,flq,note\n1,R,x\n2,S,{}\n3,R,{}\n4,S,y\n".format(*notes))


def test_read_cohort_accepts_quoted_multiline_cells():
    cohort = parse_cohort('id,flq,note\n1,R,"Flat 2, Main St,\nTown, Region"\n2,S,"Bdq,Lzd,Cfz\nsince May"\n')
    assert cohort.flow.read == 2


@pytest.mark.parametrize(
    "footer", ["Total,2\nPrepared by: the registrar,", "Исполнитель: ___,", "Source: LIMS,\nTotal,"]
)
def test_predict_skips_total_and_signature_rows(footer):
    predictions = tbmodel.predict("moldova", make_csv_upload(f"id,age\nA: 1,30\nB,\n{footer}\n"))
    assert predictions.id.tolist() == ["A: 1", "B"]


@pytest.mark.parametrize("last_row", ["Sum Sok,40,", "Patient: Ana,30,", "Total gastrectomy,40,m"])
def test_predict_retains_last_patient_that_resembles_a_footer(last_row):
    predictions = tbmodel.predict("moldova", make_csv_upload(f"id,age,sex\nA,30,f\n{last_row}\nPrepared by: X\n"))
    assert len(predictions) == 2


def test_check_command_reports_register_that_cannot_train(cli):
    SMALL_REGISTER.to_csv("small.csv", index=False)
    SMALL_REGISTER.assign(flq="").to_csv("untested.csv", index=False)
    result = cli("check", "small.csv")
    assert result.exit_code == 0
    assert "cannot train a model. Too few patients: 60" in result.stdout
    assert cli("check", "untested.csv").exit_code == 1
