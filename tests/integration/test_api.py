"""The documentation of the Python API: numpydoc parameters, and examples that run."""

import ast
import doctest
import inspect
import re
import sys

import pandas as pd
import pytest

import tbmodel
from tbmodel.api import readers
from tbmodel.api.prediction import predict_with_recommendations
from tests.support.environment import require_xray_extra
from tests.support.reader_study import simulate_answers
from tests.support.xray_images import encode_image, load_real_image, write_real_manifest


def parse_documented_parameters(docstring):
    """Return the names that have a type and a description in the numpydoc section "Parameters" of `docstring`."""
    section = re.search(r"^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n-+$)", docstring, re.MULTILINE | re.DOTALL)[1]
    return re.findall(r"^\**(\w+) : \S.*\n    \S", section, re.MULTILINE)


def assert_docstring_is_valid(function):
    """Assert that the docstring in the source of `function` lists its parameters in order, and its example passes."""
    definition = ast.parse(inspect.getsource(function)).body[0]
    docstring = ast.get_docstring(definition)
    assert parse_documented_parameters(docstring) == list(inspect.signature(function).parameters)
    namespace = vars(sys.modules[function.__module__]) | {"tbmodel": tbmodel, "pd": pd}
    examples = doctest.DocTestParser().get_doctest(docstring, namespace, function.__name__, "", 0)
    result = doctest.DocTestRunner().run(examples)
    assert result.attempted > 0
    assert result.failed == 0


@pytest.mark.parametrize("name", tbmodel.__all__)
def test_public_docstring_lists_parameters_and_has_passing_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_docstring_is_valid(getattr(tbmodel, name))


def test_reader_report_docstring_lists_parameters_and_has_passing_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate_answers(0, 0.5).to_csv("answers.csv", index=False)
    assert_docstring_is_valid(readers.report)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["predict", "validate", "setup_readers", "train"])
def test_xray_docstring_lists_parameters_and_has_passing_example(data_directory, name, tmp_path, monkeypatch):
    require_xray_extra(training=True)
    from tbmodel.api import xray

    monkeypatch.chdir(tmp_path)
    write_real_manifest(data_directory, "films.csv", 44)
    (tmp_path / "film.png").write_bytes(encode_image(load_real_image(data_directory)))
    assert_docstring_is_valid(getattr(xray, name))


def test_predict_has_same_parameters_and_defaults_as_function_behind_command():
    assert inspect.signature(tbmodel.predict).parameters == inspect.signature(predict_with_recommendations).parameters
