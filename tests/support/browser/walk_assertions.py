"""Assertions that the page, its URL and its downloads match an `ExpectedState`.

A `snapshot` is the result of SNAPSHOT_SCRIPT, and `state` is the `ExpectedState`.
"""

import html
import io
import time
from collections import Counter
from urllib.parse import parse_qsl, urlparse

import pandas as pd
import pytest

from tbmodel.language import _
from tbmodel.reporting.common.formatting import capitalize_first, format_full_precision
from tests.support.browser.expected_state import get_expected_verdict, get_expected_xray_score, parse_number
from tests.support.browser.walk_constants import (
    CHOICE_COUNT_MESSAGE,
    CHOICE_LABELS,
    CONDITIONAL_QUESTION_NAMES,
    INTERNAL_ERROR_MESSAGE,
    MODEL_LABELS,
    NO_PLAN_TILE_LABEL,
    NUMERIC_INPUTS,
    QUESTIONS,
    REGIMEN_LABELS,
    SETTING_LABELS,
    SETTING_LABELS_BY_MODEL,
    SNAPSHOT_SCRIPT,
    SUSPICION_TILE_LABEL,
    TILE_LABELS,
    get_age_label,
    get_option_text,
    get_weight_label,
)

MATCH_TIMEOUT_SECONDS = 40
POLL_INTERVAL_MS = 60
MIN_CONSECUTIVE_MATCHES = 2  # a single match could be transient


def wait_for_expected_state(page, state):
    """Poll `page` until MIN_CONSECUTIVE_MATCHES snapshots match `state`. Raises the last mismatch on timeout."""
    deadline = time.monotonic() + MATCH_TIMEOUT_SECONDS
    match_count = 0
    while match_count < MIN_CONSECUTIVE_MATCHES:
        page.wait_for_timeout(POLL_INTERVAL_MS)
        snapshot = page.evaluate(SNAPSHOT_SCRIPT)
        try:
            assert not snapshot["isBusy"]
            _assert_url_matches(snapshot, state)
            _assert_trade_off_matches(snapshot, state)
            _assert_inputs_match(snapshot, state)
            _assert_result_matches(snapshot, state)
            match_count += 1
        except AssertionError:
            match_count = 0
            if time.monotonic() > deadline:
                raise


def wait_until_results_dimmed(page):
    """Wait up to 5 seconds until every result on `page` is dimmed."""
    page.wait_for_function(f"({SNAPSHOT_SCRIPT})().dimmedFlags.every(Boolean)", timeout=5000)


def _assert_url_matches(snapshot, state):
    url = urlparse(snapshot["url"])
    assert url.path.strip("/") == state.page_name, url
    assert dict(parse_qsl(url.query)) == state.query_params, url


def _assert_trade_off_matches(snapshot, state):
    if snapshot["sliderValue"] is not None:
        assert float(snapshot["sliderValue"]) == state.effective_trade_off, snapshot["sliderValue"]
    assert set(snapshot["resultTradeOffs"]) <= {state.effective_trade_off}, snapshot["resultTradeOffs"]


def _assert_inputs_match(snapshot, state):
    """Assert that every combobox, text input and question on the page displays the value in `state`."""
    setting_option = "IND" if state.active_example == "in-india" else state.valid_setting_option
    setting_labels = SETTING_LABELS | SETTING_LABELS_BY_MODEL.get(state.model, {})
    setting_text = get_option_text(setting_labels[setting_option]) if setting_option else None
    expected_options = {
        _("Model"): MODEL_LABELS[state.model],
        _("Planned regimen"): _(REGIMEN_LABELS[state.regimen]),
        _("Setting"): setting_text,
        _("Setting of this example"): setting_text,
    }
    expected_texts = {_(field.label): state.numeric_inputs.get(name, "") for name, field in NUMERIC_INPUTS.items()}
    if state.page_name == "patient":
        expected_texts[get_age_label()] = state.answers.get("age", "")
        expected_texts[get_weight_label()] = state.answers.get("weight", "")
        _assert_answers_match(snapshot, state)
    for label, value in snapshot["inputValues"].items():
        if expected_options.get(label):
            assert expected_options[label] in value, (label, value)
        elif label in expected_options:
            assert not value, (label, value)
        unescaped_label = label.replace("\\", "")
        if unescaped_label in expected_texts:
            assert value == expected_texts[unescaped_label], (label, value)


def get_displayed_answers(snapshot):
    """Map the name of each of QUESTIONS that is on the page to its selected answer, or to None."""
    answers = {}
    for name, (label, options) in QUESTIONS.items():
        answer_by_label = {capitalize_first(_(option)): answer for option, answer in options.items()}
        for text, selected_label in snapshot["buttonGroups"]:
            if text.startswith(_(label)):
                answers[name] = answer_by_label.get(selected_label)
    return answers


def _assert_answers_match(snapshot, state):
    displayed_answers = get_displayed_answers(snapshot)
    assert QUESTIONS.keys() - displayed_answers.keys() <= CONDITIONAL_QUESTION_NAMES, displayed_answers
    for name in QUESTIONS:
        assert displayed_answers.get(name) == state.answers.get(name), (name, displayed_answers)
    if state.answers.get("sex") == "male":
        assert "pregnant" not in displayed_answers


def _assert_result_matches(snapshot, state):
    """Assert that the page displays the API's result, or no result if a required input is missing."""
    page_name = state.page_name
    setting = state.effective_setting
    headlines = snapshot["headlines"]
    upload_path = state.uploads.get(page_name)
    assert not any(snapshot["dimmedFlags"])
    assert _(INTERNAL_ERROR_MESSAGE) not in snapshot["text"]
    if page_name in ("", "evidence"):
        assert state.bundle.version in snapshot["text"]
    elif page_name == "own_data":
        _assert_register_matches(snapshot, state)
    elif page_name == "xray":
        expected_score = get_expected_xray_score(upload_path) if upload_path else 0
        assert float(snapshot["xrayScore"] or 0) == pytest.approx(expected_score, abs=1e-2)
    elif page_name == "patient" or (state.active_example and setting):
        _assert_patient_matches(snapshot, state)
    elif page_name == "patient_list" and upload_path:
        _assert_patient_list_matches(snapshot, state)
    elif not setting or (page_name in ("patient_list", "validate") and not upload_path):
        assert not headlines, headlines
    elif page_name == "plan":
        assert headlines == state.compute_plan()["answer"], headlines
        assert snapshot["sliderValue"]
    elif page_name == "validate":
        verdict = get_expected_verdict(state.model, upload_path, state.effective_trade_off, setting, state.rule)
        assert headlines == [capitalize_first(_(verdict))], headlines
    else:
        _assert_policy_matches(snapshot, state)


def _assert_register_matches(snapshot, state):
    register_path = state.uploads.get("validate")  # the Validate and Your own data pages share one upload
    has_cohort_step = _("3. Check the patients") in snapshot["text"]
    assert has_cohort_step == bool(register_path)
    assert not snapshot["headlines"]
    if register_path:
        assert _("Uploaded: %s") % register_path.name in snapshot["text"]


def _assert_patient_matches(snapshot, state):
    headlines = snapshot["headlines"]
    if not state.has_advice():
        assert not headlines, headlines
        return
    prediction = state.predict_current_patient()
    expected_risk = prediction.risk if state.effective_setting else float("nan")
    assert float(snapshot["risk"] or "nan") == pytest.approx(expected_risk, nan_ok=True)
    assert headlines
    if state.page_name == "present":
        assert len(headlines) == 1, headlines
        choice_headline = headlines[0]
    else:
        choice_headline = snapshot["choiceHeadline"] or ""
        assert headlines[0] == prediction.advice, headlines
        assert prediction.today in snapshot["text"]
        assert (snapshot["drugs"] or "") == prediction.drugs, snapshot["drugs"]
    choice_headline = choice_headline.removesuffix(f" {_('Close call')}")
    displayed_choice = {_(label): drug for drug, label in CHOICE_LABELS.items()}.get(choice_headline)
    if not snapshot["risk"]:
        assert displayed_choice is None, headlines
    elif prediction.recommendation:
        assert displayed_choice == prediction.recommendation, headlines
    else:  # under a planned shorter regimen, the API returns the risk and the threshold but no choice
        assert displayed_choice == ("DLM" if prediction.risk >= prediction.threshold else "FLQ"), headlines


def _assert_patient_list_matches(snapshot, state):
    predictions = state.predict_patients(state.uploads["patient_list"])
    patient_counts = [int(headline) for headline in snapshot["headlines"]]
    assert sum(patient_counts) == len(predictions), patient_counts
    if not state.effective_setting:
        assert not snapshot["hasRowRisks"]
        return
    assert predictions.advice[0] in snapshot["text"]
    expected_counts = Counter(_(_get_tile_label(prediction)) for prediction in predictions.itertuples())
    for tile_text, patient_count in zip(snapshot["tileTexts"], patient_counts, strict=True):
        label = tile_text.replace(str(patient_count), "", 1).strip()
        assert patient_count == expected_counts[label], (label, expected_counts)
    if state.regimen in ("longer", "first-open"):
        choice_counts = {drug.lower(): (predictions.recommendation == drug).sum() for drug in CHOICE_LABELS}
        assert _(CHOICE_COUNT_MESSAGE) % choice_counts in snapshot["text"], choice_counts


def _get_tile_label(prediction):
    """Return the English label of the tile that counts the API's row `prediction`."""
    if prediction.action == "refer":
        return TILE_LABELS["refer"]
    if not prediction.today:
        return NO_PLAN_TILE_LABEL
    return SUSPICION_TILE_LABEL if prediction.status == "suspect_resistance" else TILE_LABELS[prediction.action]


def _assert_policy_matches(snapshot, state):
    expected_headline, expected_table = state.compute_policy()
    headlines = snapshot["headlines"]
    assert headlines
    assert headlines[0].startswith(expected_headline), headlines
    assert snapshot["sliderValue"]
    if state.page_name != "present":
        assert snapshot["firstTableRow"][:4] == pytest.approx(expected_table.iloc[0, 1:5].tolist(), abs=0.051)


def assert_download_matches(button_label, content, state):
    """Assert that `content`, the bytes from the download button with the English `button_label`, matches `state`."""
    if button_label == "CSV":
        expected = state.predict_patients(state.uploads["patient_list"])
        actual = pd.read_csv(io.BytesIO(content))
        assert actual.recommendation.astype(object).fillna("").tolist() == expected.recommendation.tolist()
        assert actual.risk.tolist() == pytest.approx(expected.risk.tolist(), nan_ok=True)
        assert set(actual["lambda"]) == {state.effective_trade_off}
    elif button_label == "Table per 100":
        _headline, expected_table = state.compute_policy()
        assert pd.read_csv(io.BytesIO(content)).to_dict() == expected_table.to_dict()
    else:
        document = html.unescape(content.decode())
        for substring in _get_expected_substrings(button_label, state):
            assert substring in document, substring


def _get_expected_substrings(button_label, state):
    """Return the strings that the HTML document from `button_label` must contain."""
    trade_off_text = f"λ = {format_full_precision(state.effective_trade_off)}"
    if button_label == "Model card":
        return [state.bundle.version]
    if button_label == "Two-page brief":
        headline, _table = state.compute_policy()
        return [headline, f"{trade_off_text}</b>", state.bundle.version]
    if button_label == "Printable brief":
        substrings = [*state.compute_plan()["answer"], trade_off_text, state.bundle.version]
        if price := state.numeric_inputs.get("dlm_price"):
            substrings.append(format_full_precision(parse_number(price)))
        return substrings
    prediction = state.predict_current_patient()
    substrings = [f'"words">{prediction.advice}', prediction.today, prediction.if_resistant]
    if age := state.answers.get("age"):
        substrings.append(f"{format_full_precision(parse_number(age))} {_('years')}")
    if prediction.status == "ok" and prediction.recommendation and state.effective_setting:
        substrings.append(f"{trade_off_text}.")
    return substrings
