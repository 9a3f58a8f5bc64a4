"""Tests of reading patients from workbooks, alternative layouts, other languages and unsupported file formats."""

import io
import re
import zipfile

import pandas as pd
import pytest
import xlsxwriter

from tbmodel.data.readers.patient_table import read_patients
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.errors import InputError
from tbmodel.tables.reader import Upload
from tests.support.predictions import PATIENTS, format_outcomes, predict_upload
from tests.support.registers import build_workbook, make_csv_upload, parse_cohort, parse_column_values, to_rows


def build_xlsx_upload(edit_workbook):
    """Return a workbook of two patients, after calling `edit_workbook(workbook, sheet)`."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as workbook:
        sheet = workbook.add_worksheet()
        for row_index, row in enumerate([["id", "age", "prior_flq", "INH", "flq"], ["A", 60], ["B", 60]]):
            sheet.write_row(row_index, 0, row)
        edit_workbook(workbook, sheet)
    return Upload("list.xlsx", content.getvalue())


def add_hidden_result_sheet(workbook, sheet):
    lab_sheet = workbook.add_worksheet("Lab")
    lab_sheet.write_row(0, 0, ["id", "Mfx"])
    lab_sheet.write_row(1, 0, ["A", "R"])
    lab_sheet.hide()


@pytest.mark.parametrize(
    ("edit_workbook", "expected"),
    [
        (lambda workbook, sheet: sheet.write_formula("C2", "=Z9"), "unreadable model"),
        (lambda workbook, sheet: sheet.write_formula("E2", "=Z9", None, ""), "unreadable model"),
        (lambda workbook, sheet: sheet.write_formula("E2", "=Z9", None, "#N/A"), "unreadable model"),
        (lambda workbook, sheet: sheet.write_formula("E2", "=Z9", None, "R"), "DLM model"),
        (lambda workbook, sheet: sheet.merge_range("D2:E3", "R"), "DLM DLM"),
        (lambda workbook, sheet: sheet.write_comment("B2", "Lfx resistant by phone"), "review model"),
        (add_hidden_result_sheet, "DLM model"),
    ],
)
def test_predict_reads_formulas_merged_cells_comments_and_hidden_sheets(edit_workbook, expected):
    assert format_outcomes(predict_upload(build_xlsx_upload(edit_workbook))) == expected


def test_join_sheet_raises_for_results_without_matching_ids():
    upload = Upload("list.xlsx", build_workbook({"Patients": to_rows(PATIENTS), "Lab": [["Tube", "Lfx"], ["T9", "R"]]}))
    with pytest.raises(InputError, match="no id in common"):
        predict_upload(upload)
    assert set(predict_upload(upload, columns={"ignore": ["Lab"]}).status) == {"ok"}
    legend = [["Code", "Meaning"], ["R", "resistant"], ["XDR", "extensively drug-resistant"]]
    upload = Upload("list.xlsx", build_workbook({"Patients": to_rows(PATIENTS), "Key": legend}))
    assert set(predict_upload(upload).status) == {"needs_review"}


def test_read_cohort_gives_the_same_dataset_in_every_layout(register):
    expected_fingerprint = parse_cohort(register.to_csv(index=False)).dataset.fingerprint
    predictors = register.drop(columns=["flq", "xpert_rif"])
    long_format = pd.concat(
        [predictors.assign(Drug="Rif", Result="R"), predictors.assign(Drug="Levofloxacin", Result=register.flq)]
    )
    sheets = {
        "Lab": to_rows(register[["id", "flq"]].rename(columns={"flq": "ТЛЧ Lfx"})),
        "Patients": to_rows(predictors),
    }
    two_result_columns = predictors.assign(
        a=register.flq.where(register.index % 2 == 0), b=register.flq.where(register.index % 2 == 1)
    )
    assert parse_cohort(long_format.to_csv(index=False)).dataset.fingerprint == expected_fingerprint
    assert parse_cohort(build_workbook(sheets)).dataset.fingerprint == expected_fingerprint
    assert (
        parse_cohort(two_result_columns.to_csv(index=False), '[columns]\nflq = ["a", "b"]').dataset.fingerprint
        == expected_fingerprint
    )


def build_ods_upload(rows):
    """Return an OpenDocument workbook with one sheet, whose row XML is `rows`."""
    namespaces = {"office": "office:1.0", "table": "table:1.0", "text": "text:1.0"}
    namespace_attributes = " ".join(
        f'xmlns:{key}="urn:oasis:names:tc:opendocument:xmlns:{name}"' for key, name in namespaces.items()
    )
    table = f'<table:table table:name="List">{rows}</table:table>'
    body = f"<office:body><office:spreadsheet>{table}</office:spreadsheet></office:body>"
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f"<office:document-content {namespace_attributes}>{body}</office:document-content>"
        )
    return Upload("list.ods", content.getvalue())


def test_predict_reads_merged_ods_cells_and_rejects_oversized_sheets():
    def build_cell(text, attributes=""):
        return f'<table:table-cell office:value-type="string" {attributes}><text:p>{text}</text:p></table:table-cell>'

    def build_row(*cells, attributes=""):
        return f"<table:table-row {attributes}>{''.join(cells)}</table:table-row>"

    row_span = 'table:number-rows-spanned="2"'
    covered_cell = "<table:covered-table-cell/>"
    rows = (
        build_row(*map(build_cell, ["id", "age", "flq"]))
        + build_row(build_cell("A", row_span), build_cell(60, row_span), build_cell("S"))
        + build_row(covered_cell * 2, build_cell("R"))
    )
    assert format_outcomes(predict_upload(build_ods_upload(rows))) == "DLM DLM"
    oversized_row = build_row(
        build_cell("x", 'table:number-columns-repeated="400"'), attributes='table:number-rows-repeated="900000"'
    )
    with pytest.raises(InputError, match="cells; the limit"):
        predict_upload(build_ods_upload(rows + oversized_row))


def test_unsupported_format_error_names_the_format():
    stata = io.BytesIO()
    PATIENTS.to_stata(stata)
    for content, format_name in (
        (stata.getvalue(), "Stata"),
        (b"<stata_dta><header>", "Stata"),
        (b"$FL2@(#) IBM\0\xff", "SPSS"),
    ):
        with pytest.raises(InputError, match=f"is a {format_name} file"):
            predict_upload(content)


@pytest.mark.parametrize(
    "text",
    [
        "Код пациента;Возраст;Пол;Область;Тип случая;Бездомный;Левофлоксацин\n1;45 лет;жен;Юг;Рецидив;да;Устойчив",
        "Код пацієнта;Вік;Стать;Регіон;Тип випадку;Бездомний;ФХ\n1;45 років;жіноча;Південь;Рецидив;так;стійкий",
        "Cod pacient;Vârsta;Sexul;Raion;Tip caz;Fără adăpost;Moxifloxacină\n1;45 ani;feminin;Sud;Recidivă;da;rezistent",
        "Identifiant;Âge;Sexe;Province;Type de cas;Sans abri;Lévofloxacine\n1;45 ans;Femme;Sud;Rechute;oui;Résistant",
        "ID paciente;Edad;Sexo;Provincia;Tipo de caso;Sin hogar;Ofloxacino\n1;45 años;Mujer;Sur;Recaída;sí;Resistente",
    ],
)
def test_read_patients_parses_headers_and_values_in_five_languages(text):
    parsed = read_patients(make_csv_upload(text), ColumnMap())
    values = {name: parsed.values[name][0] for name in ("age", "sex", "district", "treatment_history", "homeless")}
    assert list(values.values()) == [45, 1, 0, 1, 1]
    assert parsed.unused_column_indices == []
    assert format_outcomes(predict_upload(text)) == "DLM"


def test_predict_marks_only_rows_with_an_invalid_predictor_unreadable():
    notices = []
    predictions = predict_upload(
        "age,previously_treated,sex,gender\n" + "60,1,?x,m\n60,0,3,m\n" * 15 + "60,11,m,m",
        ignore=["sex", "gender"],
        notify=notices.append,
    )
    assert predictions.status.tolist() == ["ok"] * 30 + ["unreadable"]
    assert "Correct each cell" in " ".join(notices)
    assert "[values" not in " ".join(notices)
    assert parse_column_values("age", "6 months", "18 мес", "40?") == [0.5, 1.5, None]


def test_predict_reports_every_skipped_row():
    notices = []
    predictions = predict_upload("Waiting list\nid,age\n,(years)\nA,60\n\nID,AGE\nA,60\nTotal,2", notify=notices.append)
    assert [notice.rpartition(": ")[2] for notice in notices if "Passed over" in notice] == [
        f"1 (rows {row})." for row in (1, 5, 6, 3, 8)
    ]
    assert predictions.reasons.tolist() == ["check_first joined_rows"] * 2


def test_predict_accepts_its_own_output_as_input():
    first_result = predict_upload(PATIENTS.to_csv(index=False))
    assert predict_upload(first_result.to_csv(index=False), ignore="note").risk.equals(first_result.risk)


@pytest.mark.parametrize(("pattern", "replacement"), [(rb'Load="1"', rb'Load="true"'), (rb' r="\w+"', rb"")])
def test_uncalculated_formula_is_not_read_as_zero(pattern, replacement):
    def write_formula(workbook, sheet):
        sheet.write_formula("C2", "=Z9")

    content = io.BytesIO()
    original = zipfile.ZipFile(io.BytesIO(build_xlsx_upload(write_formula).content))
    assert any(re.search(pattern, original.read(name)) for name in original.namelist())
    with zipfile.ZipFile(content, "w") as archive:
        for name in original.namelist():
            archive.writestr(name, re.sub(pattern, replacement, original.read(name)))
    assert format_outcomes(predict_upload(Upload("list.xlsx", content.getvalue()))) == "unreadable model"


@pytest.mark.parametrize(("uses_1904_dates", "expected"), [(False, 2020_01_01), (True, 2024_01_02)])
def test_serial_date_follows_the_workbook_epoch(uses_1904_dates, expected):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"date_1904": uses_1904_dates}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["id", "diagnosis_date"])
        sheet.write_row(1, 0, ["A", 43831])
    parsed = read_patients(Upload("list.xlsx", content.getvalue()), ColumnMap())
    assert parsed.values["diagnosis_date"].tolist() == [expected]


def test_date_that_contradicts_the_stated_order_is_invalid():
    dates = parse_column_values("diagnosis_date", "03/25/2024", "25/03/2024", "250324", date_order="day-first")
    assert dates == [None, 2024_03_25, 2024_03_25]
