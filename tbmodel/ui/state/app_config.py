"""The app's configuration and model catalog. `tbmodel app` passes the configuration to the pages in CONFIG_ENV_VAR."""

import os
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel

from tbmodel.artifacts.bundle import BUNDLE_FORMAT, BUNDLE_SUFFIX, Bundle
from tbmodel.artifacts.bundle_file import load_bundle
from tbmodel.artifacts.study import STUDY_FORMAT, Study, load_study
from tbmodel.errors import BundleError, InputError
from tbmodel.guideline.loader import GUIDELINE_FILE_NAME, load_guideline
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.language import _, get_language
from tbmodel.paths import SHIPPED_MODELS_DIRECTORY
from tbmodel.policies.region_settings import resolve_setting
from tbmodel.policies.setting import SOURCE_POPULATION_KEY

CONFIG_ENV_VAR = "TBMODEL_DEPLOYMENT"


@dataclass(slots=True)
class ModelCatalog:
    """The bundles, studies and guideline that are currently served, and the defaults of a new session."""

    guideline: ClinicalGuideline
    default_regimen: str
    default_setting: str | None
    # Ordered with configured bundles before user-saved bundles, then real data before simulated data.
    bundles: dict[str, Bundle] = field(default_factory=dict)
    studies: list[Study] = field(default_factory=list)
    load_errors: list[str] = field(default_factory=list)
    save_directory: Path | None = None  # where users may save a model for all sessions; None disables saving

    def find_default_model(self, setting: str = "") -> str:
        """Return the name of the first bundle or, if `setting` is a model's own population, the first that has one."""
        needs_population = setting.strip().lower().startswith(SOURCE_POPULATION_KEY)
        names = [name for name, bundle in self.bundles.items() if bundle.has_population or not needs_population]
        return next(iter(names or self.bundles))

    def find_study(self, bundle: Bundle) -> Study | None:
        """Return the first study that used the training register of `bundle`, or None."""
        fingerprint = bundle.provenance.data_fingerprints[0]
        return next((study for study in self.studies if fingerprint in study.provenance.data_fingerprints), None)


def _get_artifact_path(document_path: Path) -> Path:
    """Return the directory of a bundle or study document, or `document_path` itself for a single-file bundle."""
    if document_path.name in (BUNDLE_FORMAT.document_name, STUDY_FORMAT.document_name):
        return document_path.parent
    return document_path


@lru_cache(maxsize=256)
def _load_artifact_cached(document_path: Path, _cache_key: tuple) -> Bundle | Study | str:
    artifact_path = _get_artifact_path(document_path)
    try:
        if document_path.name == STUDY_FORMAT.document_name:
            return load_study(artifact_path)
        return load_bundle(artifact_path)
    except BundleError as error:
        return str(error)


def _load_artifact(document_path: Path) -> Bundle | Study | str:
    """Return the bundle or study of `document_path`, or the error message if it cannot be loaded.

    The cache key holds each file's modification time and size, so a changed artifact reloads without a restart.
    """
    file_stats = [path.stat() for path in (document_path, *document_path.parent.glob("*.npz"))]
    cache_key = tuple((stat.st_mtime_ns, stat.st_size) for stat in file_stats)
    result = _load_artifact_cached(document_path, cache_key)
    if isinstance(result, str):  # an error message is translated, so it is cached per language
        return _load_artifact_cached(document_path, (*cache_key, get_language()))
    return result


class AppConfig(BaseModel, frozen=True):
    """The options of `tbmodel app` that the pages use. Each field has the name of its option."""

    models: tuple[Path, ...] = (SHIPPED_MODELS_DIRECTORY,)
    save_models: Path | None = None
    language: str | None = None
    setting: str | None = None
    regimen: str | None = None
    clinical: Path | None = None
    xray_model: Path | None = None
    xray_site: Path | None = None
    reader_study: Path | None = None

    @classmethod
    def from_environment(cls) -> AppConfig:
        """Parse the JSON in CONFIG_ENV_VAR, or return the default configuration if it is unset."""
        return cls.model_validate_json(os.environ.get(CONFIG_ENV_VAR, "{}"))

    def find_documents(self, file_name: str) -> list[Path]:
        """Return the files named `file_name` in each directory of `models` and in its direct subdirectories."""
        document_paths = []
        for directory in self.models:
            document_paths += sorted(directory.glob(file_name))
            document_paths += sorted(directory.glob(f"*/{file_name}"))
        return document_paths

    def _find_bundle_files(self) -> list[Path]:
        """Return the single-file bundles that `models` and `save_models` name or contain."""
        search_paths = dict.fromkeys(filter(None, (*self.models, self.save_models)))
        bundle_paths = []
        for path in search_paths:
            bundle_paths += [path] if path.is_file() else sorted(path.glob(f"*{BUNDLE_SUFFIX}"))
        return bundle_paths

    def _find_guideline_file(self) -> Path | None:
        """Return `clinical` if it is set, else the first guideline file in a directory of `models`, else None."""
        candidate_paths = (directory / GUIDELINE_FILE_NAME for directory in self.models)
        return self.clinical or next((path for path in candidate_paths if path.is_file()), None)

    def load_catalog(self) -> ModelCatalog:
        """Load the guideline and every bundle and study. An invalid artifact is reported in `load_errors`.

        Raises InputError if no bundle loads, or if `setting` or `regimen` is invalid.
        """
        guideline = load_guideline(self._find_guideline_file())
        default_regimen = guideline.resolve_regimen_key(self.regimen)
        catalog = ModelCatalog(guideline, default_regimen, self.setting, save_directory=self.save_models)
        document_paths = [
            *self.find_documents(BUNDLE_FORMAT.document_name),
            *self._find_bundle_files(),
            *self.find_documents(STUDY_FORMAT.document_name),
        ]
        sort_keys = {}
        for document_path in document_paths:
            match _load_artifact(document_path):
                case Bundle() as bundle:
                    name = _get_artifact_path(document_path).name.removesuffix(BUNDLE_SUFFIX)
                    if name in catalog.bundles:
                        name = f"{name}-{bundle.version}"
                    catalog.bundles[name] = bundle
                    is_user_saved = document_path.parent == self.save_models
                    sort_keys[name] = is_user_saved, bundle.provenance.is_simulated
                case Study() as study:
                    catalog.studies.append(study)
                case str() as error_message:
                    catalog.load_errors.append(error_message)
        catalog.bundles = {name: catalog.bundles[name] for name in sorted(sort_keys, key=sort_keys.__getitem__)}
        if not catalog.bundles:
            message = _("There is no usable bundle in %s.") % ", ".join(map(str, self.models))
            raise InputError(" ".join([message, *catalog.load_errors]))
        if self.setting:
            resolve_setting(self.setting, catalog.bundles[catalog.find_default_model(self.setting)])
        return catalog
