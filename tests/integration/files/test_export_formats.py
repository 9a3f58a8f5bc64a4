"""Tests on small files in the export formats of real information systems. Every row is invented."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import tbmodel
from tbmodel.data.mapping.source_systems import SOURCE_SYSTEMS
from tbmodel.data.readers.patient_table import read_patients
from tbmodel.data.schema.column_map import load_column_map
from tbmodel.errors import InputError
from tbmodel.tables.reader import Upload
from tests.support.predictions import format_outcomes

CASES_DIRECTORY = Path(__file__).parents[2] / "data/cases"
# Columns, titles and sheets of the exports below that are not read, and that a reviewer would clear.
IGNORED_HEADERS = (
    "Assay",
    "MTB confirmed",
    "redcap_repeat_instrument",
    "redcap_repeat_instance",
    "drtype",
    "ORGANISM",
    "calendar",
    "Text outside the table",
)


@pytest.mark.parametrize(
    ("file_name", "expected"),
    {
        "hdr_validated.csv": "DLM FLQ",
        "hdr_mox.csv": "DLM DLM",
        "prior.csv": "review review",
        "xpert_result_column.csv": "DLM not-RR not-RR",
        "endtb_register.csv": "review review review",
        "dhis2_lpa_rif.csv": "model not-RR",
        "redcap.csv": "DLM DLM model",
        "tbprofiler.csv": "FLQ DLM not-RR model",
        "query.csv": "unreadable",
        "error_cells.xlsx": "unreadable unreadable unreadable unreadable",
        "merged_list.xlsx": "DLM DLM DLM DLM",
        "second_sheet.xlsx": "DLM",
        "sci_ids.csv": "DLM model",
        "etb_manager.csv": "review review",
        "mykrobe_long.csv": "DLM DLM FLQ FLQ",
        "dhis2_lab.csv": "DLM DLM",
        "gxalert.csv": "model not-RR not-RR not-RR not-RR model model",
        "xpert_xdr.csv": "DLM FLQ",
        "endtb_groups.csv": "model model model model",
        "nikshay.csv": "model model model",
        "trail.csv": "DLM DLM DLM DLM DLM",
        "wide_other_sheet.xlsx": "DLM",
    }.items(),
)
def test_predict_returns_expected_outcomes_for_each_export(file_name, expected):
    assert format_outcomes(tbmodel.predict("moldova", CASES_DIRECTORY / file_name, ignore=IGNORED_HEADERS)) == expected


@pytest.mark.parametrize(
    ("file_name", "expected_message"),
    [
        ("restack.csv", "Row 3 is a second header"),
        ("header_in_data.csv", "none of the columns"),
        ("stray12.xlsx", "Delete stray cells"),
    ],
)
def test_predict_rejects_malformed_export_with_its_cause(file_name, expected_message):
    with pytest.raises(InputError, match=expected_message):
        tbmodel.predict("moldova", CASES_DIRECTORY / file_name)


def test_find_header_does_not_select_a_data_row():
    assert (
        len(
            tbmodel.predict(
                "moldova", CASES_DIRECTORY / "header_in_data.csv", columns={"columns": {"age": "years_old"}}
            )
        )
        == 4
    )


@pytest.mark.parametrize("file_name", ["endtb_groups.csv", "nikshay.csv"])
def test_predict_parses_registration_groups(file_name):
    assert set(tbmodel.predict("moldova", CASES_DIRECTORY / file_name).unknown) == {""}


def test_parser_distinguishes_district_codes_and_reports_ambiguous_sex_codes():
    districts = read_patients(CASES_DIRECTORY / "district_codes.csv", load_column_map(None)).columns["district"].levels
    assert set(districts) == {"1-12", "11-2", "2-1", "21"}
    assert '"H", "M"' in tbmodel.check(CASES_DIRECTORY / "reg_es.csv").cohort.problems[0]


@pytest.mark.parametrize("file_name", ["etb_manager.csv", "mykrobe_long.csv", "prior.csv"])
def test_cli_suggests_no_flq_mapping_for_ambiguous_columns(cli, file_name):
    output = "".join(
        cli("check", CASES_DIRECTORY / file_name)[1:] + cli("predict", "moldova", CASES_DIRECTORY / file_name)[1:]
    )
    assert "flq = " not in output


@pytest.mark.parametrize(
    "command", ["policy moldova", "predict moldova copy.xlsx", "template", "simulate --patients 9"]
)
def test_cli_does_not_overwrite_a_completed_template(cli, command):
    shutil.copy(CASES_DIRECTORY / "lo_register.xlsx", "copy.xlsx")
    assert cli(*command.split(), "--out", "copy.xlsx").exit_code == 1
    assert Path("copy.xlsx").read_bytes() == (CASES_DIRECTORY / "lo_register.xlsx").read_bytes()


def test_evaluate_explains_undefined_metrics(cli):
    def run_evaluate(file_name):
        return json.loads(
            cli("evaluate", CASES_DIRECTORY / file_name, "--outcome", "y", "--risk", "p", "--json").stdout
        )

    zero_risk_result = run_evaluate("risk_zero.csv")
    separated_result = run_evaluate("separated.csv")
    assert zero_risk_result["calibration_slope"] is None
    assert "exactly 0 or 1" in zero_risk_result["not_defined"]
    assert separated_result["calibration_slope"] is None
    assert separated_result["auc_interval"] is None
    assert separated_result["auc"] == 1
    assert (
        "without overlap" in cli("evaluate", CASES_DIRECTORY / "separated.csv", "--outcome", "y", "--risk", "p").stdout
    )


WHONET_CSV = "PATIENT_ID,SEX,AGE,SPEC_DATE,ORGANISM,INH_NM,RIF_NM,LVX_NM,MFX_NM\n"
WHONET_CSV += "1,m,30,2024-01-05,mtu,R,R,S,R\n2,f,40,2024-01-05,mtu,R,R,S,\n"
ENDTB_CSV = "Registration Number,Age,WHO registration group,Subclassification for confirmed,H,R,Lfx,Mfx\n"
ENDTB_CSV += "1,30,New,,,,1000,\n2,30,New,Confirmed XDR,,,,\n"


@pytest.mark.parametrize(
    ("system", "source", "expected"),
    [
        ("dhis2", "dhis2_lab.csv", "DLM DLM"),
        ("endtb", ENDTB_CSV, "model review"),
        ("nikshay", "nikshay.csv", "model model model"),
        ("redcap", (CASES_DIRECTORY / "redcap.csv").read_text().replace("Resistant", "Susceptible"), "FLQ FLQ model"),
        ("tbprofiler", "tbprofiler.csv", "FLQ DLM not-RR model"),
        ("whonet", WHONET_CSV, "DLM FLQ"),
    ],
)
def test_shipped_column_map_is_suggested_and_parses_its_export(system, source, expected):
    export = Upload("export.csv", source.encode()) if "\n" in source else CASES_DIRECTORY / source
    notices = []
    tbmodel.predict("moldova", export, notify=notices.append)
    assert any(SOURCE_SYSTEMS[system].title in notice and "not met a real export" in notice for notice in notices)
    assert format_outcomes(tbmodel.predict("moldova", export, columns=system, ignore=IGNORED_HEADERS)) == expected


@pytest.mark.parametrize("header_field", ["name", "shortName"])
def test_dhis2_map_handles_every_tracker_field(data_directory, header_field):
    fields = pd.read_csv(data_directory / "dhis2/data_elements.csv").set_index("shortName", drop=False)
    default_by_type = {"DATE": "2024-03-05", "TRUE_ONLY": "true", "NUMBER": "3"}
    patient = {short_name: default_by_type.get(value_type, "") for short_name, value_type in fields.valueType.items()}
    patient |= {short_name: "SP-20417" for short_name in patient if "specimen number" in short_name}
    patient |= {
        short_name: "RESISTANT" for short_name in patient if short_name.split(" - ")[-1][:3] in ("Inh", "Amk", "Rif")
    }
    patient |= {
        short_name: "true"
        for short_name in patient
        if short_name.startswith("Tx ") and fields.valueType[short_name] == "TRUE_ONLY"
    }
    patient |= {"Not TB": "", "Xpert MTB": "DETECTED", "Xpert - Rif": "DETECTED", "LF-LAM MTB": "NEGATIVE"}
    patient |= {"Resistance classification": "MDR", "HIV infection": "POSITIVE", "Regimen": "SECOND_LINE_TREATMENT"}
    patient |= {
        "Previous treatment history": "HISTORY_RELAPSE",
        "Hx - 2nd line drugs": "NO",
        "Liquid culture result": "MTB",
    }
    flq_result_fields = [
        short_name
        for short_name in patient
        if " - " in short_name and short_name.split(" - ")[-1][:3] in ("Lfx", "Mfx", "Fq")
    ]
    flq_result_fields = [short_name for short_name in flq_result_fields if not short_name.startswith("Tx ")]
    overrides = [{}, {"Resistance classification": "XDR"}, {"Hx - 2nd line drugs": "YES"}]
    overrides += [{short_name: "RESISTANT"} for short_name in flq_result_fields]
    bedaquiline_fields = [name for name in patient if " - Bdq" in name and not name.startswith("Tx ")]
    overrides += [{short_name: "RESISTANT"} for short_name in bedaquiline_fields]
    table = pd.DataFrame([patient | override for override in overrides]).set_axis(fields[header_field], axis=1)
    table = table.assign(**{"GEN - Date of birth": "1980-01-20", "Enrollment date": "2024-03-01"})
    export = Upload("x.csv", table.to_csv(index=False).encode())
    column_map = load_column_map("dhis2")
    # The reviewer clears the first patient's texts, which the others share.
    first_patient = read_patients(table[:1], column_map, partial=True)
    decisions = {column.label: dict.fromkeys(column.texts, "clear") for column in first_patient.unread_columns}
    predictions = tbmodel.predict("moldova", export, columns=column_map.model_copy(update={"review": decisions}))
    assert len(flq_result_fields) == 13
    assert bedaquiline_fields
    expected = "model review review" + " DLM" * 13 + " not_eligible" * len(bedaquiline_fields)
    assert format_outcomes(predictions) == expected, predictions.note[0]
    assert predictions.unknown[0] == ""
