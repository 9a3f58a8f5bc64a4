"""Tests of the router's error handling."""

from tbmodel.ui.framework.router import handle_errors


def test_handle_errors_logs_exception_type_without_message(caplog):
    age = 293 / 4  # computed, because the logged traceback includes source lines
    with handle_errors():
        raise ValueError(age)
    assert "ValueError" in caplog.text
    assert "73.25" not in caplog.text
