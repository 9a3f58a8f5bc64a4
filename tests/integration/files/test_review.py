"""Tests that unread text holds its patient until it is reviewed, and that a review covers only the text it saw."""

import random
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import tbmodel
from tbmodel.data.mapping.draft import to_toml
from tbmodel.data.mapping.edits import adapt_register_map, assign_code, assign_role, remove_free_text_codes
from tbmodel.data.mapping.matching import ROLE_IGNORED
from tbmodel.data.readers.upload import match_file
from tbmodel.data.schema.column_map import ColumnMap, parse_column_map
from tbmodel.errors import InputError
from tbmodel.tables.reader import Upload
from tbmodel.ui.state.review_state import ReviewState
from tests.support.predictions import PATIENTS, clear_texts, format_outcomes, predict_upload
from tests.support.registers import build_workbook, make_csv_upload, parse_cohort, to_rows

TEXT_STRATEGY = st.text("abcdefghilmnorstuxDHLORSXжлушФΩ耐药مق0123456789+-?*/(). ", min_size=1, max_size=12).map(
    str.strip
)
LAYOUTS = ["column", "unnamed column", "joined sheet", "other sheet", "footnote"]


def build_list_with_text(layout, patient_index, header, text):
    """Return `PATIENTS` as a workbook with `text` in `layout`, and the indices of the patients whom it may concern."""
    rows = to_rows(PATIENTS)
    sheets = {"Patients": rows}
    if layout.endswith("column"):
        rows[0].append(header if layout == "column" else "")
        rows[patient_index + 1].append(text)
    elif layout == "joined sheet":
        sheets["Extra"] = [["id", header], [PATIENTS.id[patient_index], text]]
    elif layout == "other sheet":
        sheets["Extra"] = [[text]]
    else:
        rows += [[], [text]]
    indices = PATIENTS.index if layout in ("other sheet", "footnote") else [patient_index]
    return Upload("list.xlsx", build_workbook(sheets)), indices


@given(st.sampled_from(LAYOUTS), st.integers(0, 7), st.text("bcgjkqvwz", min_size=4, max_size=8), TEXT_STRATEGY)
def test_random_text_holds_its_patients_until_cleared(layout, patient_index, header, text):
    assume(text)
    upload, indices = build_list_with_text(layout, patient_index, header, text)
    predictions = predict_upload(upload)
    assert set(predictions.status[indices]) == {"needs_review"}
    assert set(predictions.recommendation[indices]) == set(predictions.drugs[indices]) == {""}
    reviewed_predictions = predict_upload(upload, columns=clear_texts(upload, include_suspicious=True))
    assert set(reviewed_predictions.status[: len(PATIENTS)]) == {"ok"}


@pytest.mark.parametrize("seed", range(6))
def test_shuffling_rows_columns_and_serial_numbers_changes_no_advice(seed):
    rng = random.Random(seed)
    serial_header = ["No", "ID", "_id"][seed % 3]

    def shuffle_table(table):
        table = table.rename(columns={"id": "TB number"}).sample(frac=1, random_state=rng.randrange(999))
        table[serial_header] = rng.sample(range(1, 9), len(table))
        return to_rows(table[rng.sample(list(table), table.shape[1])])

    results = pd.DataFrame({"id": ["P-1", "P-4", "P-6"], "Lfx": ["R", "S", "R"]})
    patients = PATIENTS.assign(notes=["", "", "Levo R", *[""] * 5])
    sheets = {"Patients": shuffle_table(patients), "Lab": shuffle_table(results)}
    predictions = predict_upload(Upload("list.xlsx", build_workbook(sheets))).sort_values("id")
    assert format_outcomes(predictions) == "model DLM review model FLQ model DLM model"


def test_names_phones_addresses_and_dates_need_no_review():
    table = PATIENTS[:4].assign(
        **{
            "Patient name": ["Ana O'Neil", "Иванов И.И.", "José-Luis\xa0Peña", "Ștefan Țurcan"],
            "Phone": ["+373 69 123456", "(022) 12-34-56", "0712345678", ""],
            "Home address": ["12 Mill Road, Flat 3", "ул. Мира, д. 5", "str. Dacia 14/2", "n/a"],
            "Next visit": ["2025-03-04", "14.03.2025", "4 Mar 2025", ""],
        }
    )
    for first_line in ("", "sep=,\n"):
        assert format_outcomes(predict_upload(first_line + table.to_csv(index=False))) == "model model model model"


@pytest.mark.parametrize("header", ["Patient name", "Phone", "Home address", "Ward", "Lab number", "HIV status"])
@pytest.mark.parametrize("text", ["Levo R", "pre-XDR", "устойчивость к ФХ"])
def test_passive_column_holds_text_that_does_not_fit(header, text):
    assert format_outcomes(predict_upload(f"id,age,{header}\nA,60,{text}\nB,60,")) == "review model"


def test_clearance_covers_only_the_texts_that_were_seen():
    column_map = clear_texts(make_csv_upload("id,age,Notes\nA,60,called twice"), include_suspicious=True)
    later_list = "id,age,Notes\nB,60,called twice\nC,60,Levofloxacin RESISTANT on LPA\nD,60,moved"
    assert format_outcomes(predict_upload(later_list, columns=column_map)) == "model review review"
    assert "called" not in to_toml(column_map)


def test_text_marked_as_result_decides():
    column_map = ColumnMap(review={"Lf": {"+": "resistant", "-": "susceptible", "?": "hold"}})
    predictions = predict_upload("id,age,Lf\nA,60,+\nB,60,-\nC,60,?\nD,60,", columns=column_map)
    assert format_outcomes(predictions) == "DLM FLQ review model"


def test_decisions_lapse_under_other_headers():
    review = ReviewState(["id", "Q7"], {"Q7": {"1": "clear"}})
    assert review.apply_decisions(ColumnMap(), ["id", "Q7"]).review
    assert not review.apply_decisions(ColumnMap(), ["id", "Q7", "Q8"]).review


def test_leaving_out_a_column_clears_no_later_list():
    matching = match_file(make_csv_upload("id,age,flq,Notes\nA,60,S,brother has XDR"), ColumnMap(), (), False)
    register_map = assign_role(matching, matching.matches[3], ROLE_IGNORED)
    saved_map = parse_column_map(to_toml(register_map).encode())
    for column_map in (saved_map, adapt_register_map(register_map), adapt_register_map(ColumnMap(ignore=("Notes",)))):
        predictions = predict_upload("id,age,Notes\nB,60,Levofloxacin RESISTANT on LPA", columns=column_map)
        assert format_outcomes(predictions) == "review"


def test_saved_map_omits_a_note_that_was_answered_as_a_code():
    upload = make_csv_upload("id,age,flq\nA,60,ask her sister Maria\nB,60,7")
    column_map = ColumnMap()
    for code in match_file(upload, column_map, (), True).matches[2].codes:
        column_map = assign_code(column_map, code, "")
    for current_upload in (upload, make_csv_upload("id,age,flq\nC,60,7")):
        matching = match_file(current_upload, column_map, (), True)
        assert remove_free_text_codes(matching, ColumnMap()).codes == {"flq": {"7": ""}}


def test_saved_map_retains_repeated_codes_and_those_of_its_base_map():
    base_map = ColumnMap(codes={"flq": {"lost in transit": ""}})
    column_map = ColumnMap(codes={"flq": {"lost in transit": "", "tube broke": ""}})
    matching = match_file(make_csv_upload("id,age,flq\nA,60,tube broke\nB,61,tube broke"), column_map, (), True)
    assert remove_free_text_codes(matching, base_map).codes == column_map.codes


def test_notice_names_the_remedy_but_never_a_column_that_is_read(cli):
    Path("list.csv").write_text("id,age,FLQ,Nurse notes\nA,60,,moved\nB,60,R?,\nC,60,S,")
    output = cli("predict", "moldova", "list.csv", "--out", "held.csv").stderr
    assert '--ignore "Nurse notes"' in output
    assert '--ignore "FLQ"' not in output
    cli("predict", "moldova", "list.csv", "--ignore", "Nurse notes", "--out", "cleared.csv")
    assert pd.read_csv("held.csv").status[0] == "needs_review"
    assert pd.read_csv("cleared.csv").status[0] == "ok"


def test_disagreeing_keys_are_asked_about():
    patients = [["id", "National ID", "age"], ["P-1", "880101", 60], ["P-2", "790202", 61]]
    results = [["id", "National ID", "Lfx"], ["P-1", "790202", "R"]]
    upload = Upload("list.xlsx", build_workbook({"Patients": patients, "Lab": results}))
    with pytest.raises(InputError, match="point to different patients"):
        predict_upload(upload)
    assert match_file(upload, ColumnMap(), (), True).ambiguous_map_keys == {"join_on"}
    assert format_outcomes(predict_upload(upload, columns={"join_on": "National ID"})) == "model DLM"


def test_register_reports_unread_text_and_stops_only_for_resistance():
    report = tbmodel.check(make_csv_upload("id,age,flq,Notes\nA,60,S,moved\nB,50,R,"))
    assert any('"Notes"' in warning for warning in report.cohort.notices)
    assert len(parse_cohort("id,age,flq,Notes\nA,60,S,moved\nB,50,R,").dataset.is_resistant) == 2
    with pytest.raises(InputError, match="Levo R"):
        parse_cohort("id,age,flq,Notes\nA,60,S,Levo R\nB,50,R,")
