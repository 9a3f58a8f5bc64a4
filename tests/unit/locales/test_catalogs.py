"""Completeness and validation of the gettext catalogs."""

import ast

import pytest
from babel.messages import Message

from tbmodel import errors
from tbmodel.language import _, speaking
from tbmodel.locales.catalogs import LOCALES_ENV_VAR, is_valid_translation, read_catalog
from tbmodel.locales.extraction import extract_messages, update_catalog
from tests.support.environment import REPOSITORY_ROOT

SHIPPED_LANGUAGES = ("es", "fr", "ro", "ru")
USER_ERROR_NAMES = {
    "ImageRejectedError",
    *(
        name
        for name, value in vars(errors).items()
        if isinstance(value, type) and issubclass(value, errors.TbModelError)
    ),
} - {"DependencyError"}  # it reports a broken installation, in English


@pytest.fixture(scope="module")
def source_message_ids():
    return {message.id for message in extract_messages() if message.id}


@pytest.mark.parametrize("code", SHIPPED_LANGUAGES)
def test_catalog_has_valid_translation_of_every_message(code, source_message_ids):
    """Fix a failure by running `make messages` and translating the new entries."""
    catalog = read_catalog(code)
    messages = [message for message in catalog if message.id]
    assert {message.id for message in messages} == source_message_ids
    assert [message.id for message in messages if not is_valid_translation(message)] == []
    assert all(len(message.string) == catalog.num_plurals for message in messages if message.pluralizable)


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("%(a)s of %(b)d", "%(a)s din %(c)d"),
        ("%(a)s of %(b)d", "%(a)s din %(b)s"),
        ("%s and %d", "%d și %s"),
        ("%(a)g%% sure", "%(a)g% !"),
        ("Plain", "<img src=x>"),
        ("Plain", "[a](https://example.org)"),
        ("Plain", ""),
    ],
)
def test_is_valid_translation_rejects_changed_placeholders_or_markup(source, translation):
    assert not is_valid_translation(Message(source, translation))
    assert is_valid_translation(Message(source, source))


def get_called_name(node):
    """Return the name of the function that the AST `node` calls, or None."""
    return getattr(node.func, "id", None) if isinstance(node, ast.Call) else None


def has_untranslated_text(node):
    """Return whether the AST `node` contains a multi-word string literal outside a gettext call."""
    if get_called_name(node) in ("_", "ngettext"):
        return False
    if isinstance(node, ast.Constant):
        return isinstance(node.value, str) and " " in node.value.strip() and any(map(str.isalpha, node.value))
    return any(map(has_untranslated_text, ast.iter_child_nodes(node)))


def test_error_messages_are_marked_for_translation():
    source_paths = [*(REPOSITORY_ROOT / "tbmodel").rglob("*.py"), *(REPOSITORY_ROOT / "pages").glob("*.py")]
    violations = []
    for path in source_paths:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if get_called_name(node) in USER_ERROR_NAMES and has_untranslated_text(node):
                violations.append(f"{path.name}:{node.lineno}")
    assert violations == []


def test_custom_catalog_adds_language_and_falls_back_for_invalid_entries(tmp_path, monkeypatch):
    catalog_path = tmp_path / "uk.po"
    update_catalog("uk", catalog_path)
    text = catalog_path.read_text("utf-8")
    text = text.replace('msgid "Keep the FLQ"\nmsgstr ""', 'msgid "Keep the FLQ"\nmsgstr "Залишити ФХ"')
    text = text.replace('msgid "Start %s"\nmsgstr ""', 'msgid "Start %s"\nmsgstr "Почати"')
    catalog_path.write_text(text, "utf-8")
    monkeypatch.setenv(LOCALES_ENV_VAR, str(tmp_path))
    with speaking("uk"):
        assert _("Keep the FLQ") == "Залишити ФХ"
        assert _("Start %s") % "BPaLM" == "Start BPaLM"
