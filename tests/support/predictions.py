"""Helpers that run `tbmodel.predict` on in-memory files and summarise its result."""

import pandas as pd

import tbmodel
from tbmodel.data.readers.patient_table import read_patients
from tbmodel.data.review.items import build_review_groups
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.tables.reader import Upload
from tests.support.registers import make_csv_upload

MOLDOVA_BUNDLE = tbmodel.load("moldova")
# Eight low-risk patients, all of whom get the FLQ recommendation.
PATIENTS = pd.DataFrame(
    {"id": [f"P-{index}" for index in range(8)], "age": range(50, 66, 2), "previously_treated": "no"}
)
STATUS_LABELS = {
    "ok": "model",
    "rr_tb_not_confirmed": "not-RR",
    "needs_review": "review",
    "suspect_resistance": "suspect",
}


def format_outcomes(predictions):
    """Return one label per row, joined by spaces: the recommendation if the FLQ result is known, else the status."""
    return " ".join(
        row.recommendation if row.status == "flq_result_known" else STATUS_LABELS.get(row.status, row.status)
        for row in predictions.itertuples()
    )


def predict_upload(content, **options):
    """Predict with the Moldova bundle at a trade-off of 2. `content` is an `Upload`, or CSV text or bytes."""
    upload = content if isinstance(content, Upload) else make_csv_upload(content)
    return tbmodel.predict(MOLDOVA_BUNDLE, upload, 2, **options)


def clear_texts(upload, include_suspicious):
    """Return a column map with the unread texts of `upload` cleared, as the review screen's buttons clear them."""
    column_map = ColumnMap()
    groups = build_review_groups(read_patients(upload, column_map, partial=True), column_map)
    decisions = {
        group.label: {item.text: "clear" for item in group.items if include_suspicious or not item.is_suspicious}
        for group in groups
    }
    return column_map.model_copy(update={"review": decisions})


def predict_after_clearing_ordinary_texts(content):
    """Call `predict_upload` as if the user had cleared every text that is not marked as suspicious."""
    upload = content if isinstance(content, Upload) else make_csv_upload(content)
    return predict_upload(upload, columns=clear_texts(upload, include_suspicious=False))
