"""The record of the data and the command that produced an artifact."""

from tbmodel.artifacts.labels import translate_source
from tbmodel.storage.serialization import SerializableModel, stored_as


class Provenance(SerializableModel):
    """An artifact's origin. `population` and `source` are stored untranslated."""

    population: str
    country: str = ""  # ISO 3166 alpha-3 code of the register, if its column map gives one
    source: str
    is_simulated: bool = stored_as("simulated")
    data_fingerprints: tuple[str, ...]  # one per register used in training or recalibration
    seed: int
    versions: dict[str, str]  # by package name
    command: str
    parent: str | None = None  # the version of the bundle that this one recalibrates

    @property
    def localized_source(self) -> str:
        """Return `source` in the current language."""
        return translate_source(self.source)
