"""Tests of string normalisation."""

import unicodedata

from tbmodel.tables.text import strip_accents


def test_strip_accents_preserves_cyrillic_marks_by_default():
    assert unicodedata.normalize("NFC", strip_accents("vârstă стійкий")) == "varsta стійкий"


def test_strip_accents_removes_all_marks_unless_latin_only():
    assert strip_accents("vârstă стійкий", latin_only=False) == "varsta стіикии"


def test_strip_accents_preserves_compatibility_characters_in_nfd():
    assert strip_accents("№ é", form="NFD") == "№ e"
