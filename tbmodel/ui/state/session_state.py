"""The state of one browser session, and the operations that span its parts. Only user actions modify it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tbmodel.artifacts.bundle import Bundle
from tbmodel.data.readers.region_counts import read_region_counts
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.model.region_fitting import fit_regions_from_counts
from tbmodel.model.regions import CountBasedRegionEstimates, RegionEstimates
from tbmodel.planning.assumptions import NUMERIC_ASSUMPTIONS, parse_assumptions
from tbmodel.policies.default_setting import get_default_setting, get_example_setting
from tbmodel.policies.region_settings import COUNTS_KEY_PREFIX, REGION_KEY_PREFIX, build_region_settings
from tbmodel.policies.setting import Setting, build_setting_from_counts, parse_setting
from tbmodel.recommendation.example_patients import ExamplePatient
from tbmodel.storage.serialization import SerializableModel
from tbmodel.tables.reader import Upload
from tbmodel.ui.state.form_state import PatientFormState
from tbmodel.ui.state.model_store import ModelStore
from tbmodel.ui.state.selections import COUNT_SETTINGS, SOURCE_POPULATION_COUNTS, Selections
from tbmodel.ui.state.upload_state import XRAY_SLOT, UploadSlot, UploadState
from tbmodel.ui.state.xray_state import XrayState


def _are_arguments_equal(cached_args: tuple, args: tuple) -> bool:
    """Compare two argument tuples. A SerializableModel holds arrays, so it is compared by identity."""
    return all(
        cached_arg is arg or (not isinstance(cached_arg, SerializableModel) and cached_arg == arg)
        for cached_arg, arg in zip(cached_args, args, strict=True)
    )


def _is_region_key(setting_choice: str) -> bool:
    return setting_choice.startswith((REGION_KEY_PREFIX, COUNTS_KEY_PREFIX))


def _fit_uploaded_regions(upload: Upload) -> CountBasedRegionEstimates:
    return fit_regions_from_counts(read_region_counts(upload))


def _merge_region_settings(bundle: Bundle, uploaded_regions: RegionEstimates | None) -> dict[str, Setting]:
    uploaded_settings = build_region_settings(bundle, uploaded_regions) if uploaded_regions else {}
    return uploaded_settings | build_region_settings(bundle)


@dataclass(slots=True)
class SessionState:
    """Everything that the app stores for one session. Patient data and files never leave the server's memory."""

    selections: Selections
    uploads: UploadState = field(default_factory=UploadState)
    model_store: ModelStore = field(default_factory=ModelStore)
    xray: XrayState = field(default_factory=XrayState)
    patient: PatientFormState = field(default_factory=PatientFormState)
    messages: dict[str, str] = field(default_factory=dict)  # by component, the result or error of its last action
    list_order: str = "file"
    list_page: str = "0"  # the first row index of the displayed page, as a select box key
    region_page: str = "0"  # likewise, for the region tables
    _cache: dict[Callable, tuple[tuple, Any]] = field(default_factory=dict, repr=False, compare=False)

    @property
    def has_unsaved_work(self) -> bool:
        """Whether the session holds data that uploading a file again would not restore."""
        return bool(self.uploads.edited_maps or self.model_store.job or self.model_store.bundles)

    @property
    def has_user_data(self) -> bool:
        """Whether the session holds data that its URL would not restore."""
        return self.patient.is_edited or bool(self.uploads.files) or self.has_unsaved_work

    def select_regimen(self, regimen_key: str) -> None:
        """Plan `regimen_key` for every patient, the one on the form included."""
        self.selections.regimen = regimen_key
        self.patient.regimen_key = None

    def reset_patient(self, example_name: str | None = None) -> None:
        """Replace the patient form with an empty form, or with the example patient `example_name`."""
        self.patient = PatientFormState.from_example(example_name) if example_name else PatientFormState()

    def set_language(self, language: str) -> None:
        """Select `language`, and discard the cached results and messages, which contain translated text."""
        self.selections.language = language
        self._cache.clear()
        self.messages.clear()
        self.uploads.warnings.clear()

    def set_list_order(self, order: str) -> None:
        """Set the sort order of the patient list, and return to its first page."""
        self.list_order = order
        self.list_page = "0"

    def set_file(self, slot: UploadSlot, upload: Upload | None) -> None:
        """Store `upload` in `slot`, or empty the slot if it is None, and reset the state of the previous file."""
        self._cache.clear()
        self.uploads.set_file(slot, upload)
        if slot == "list":
            self.list_page = "0"
        if slot == "regions" and (self.selections.setting_choice or "").startswith(COUNTS_KEY_PREFIX):
            self.selections.setting_choice = None
        if slot == XRAY_SLOT:
            self.xray.reset_inputs()

    def keep_model(self, bundle: Bundle) -> str:
        """Add `bundle` to the model store without evicting the selected model, and return its name."""
        return self.model_store.add_bundle(bundle, self.selections.model)

    def activate_model(self, name: str, bundle: Bundle) -> None:
        """Select the model `name`, with the default setting, trade-off and threshold rule of `bundle`."""
        self.selections.model = name
        self.selections.trade_off = None
        self.selections.rule = None
        self.selections.select_setting(get_default_setting(bundle).key, bundle)
        self.model_store.task = "train"

    def get_setting_choice(self, bundle: Bundle) -> str | None:
        """Return the selected setting key, or None if it names a region or source population that `bundle` lacks."""
        setting_choice = self.selections.setting_choice
        if setting_choice and _is_region_key(setting_choice) and setting_choice not in self.get_region_settings(bundle):
            return None
        if self.selections.source_population not in (None, bundle.provenance.population):
            return None
        return setting_choice

    def resolve_setting(self, bundle: Bundle) -> Setting | None:
        """Return the selected setting, or None if it is missing or incomplete. Raises InputError for invalid counts."""
        setting_choice = self.get_setting_choice(bundle)
        if not setting_choice:
            return None
        if _is_region_key(setting_choice):
            return self.get_region_settings(bundle)[setting_choice]
        if setting_choice not in COUNT_SETTINGS:
            return parse_setting(setting_choice)
        resistant_count = self.selections.parse_input("resistant")
        tested_count = self.selections.parse_input("tested")
        if resistant_count is None or tested_count is None:
            return None
        return build_setting_from_counts(
            int(resistant_count), int(tested_count), is_source_population=setting_choice == SOURCE_POPULATION_COUNTS
        )

    def resolve_example_setting(self, example: ExamplePatient, bundle: Bundle) -> Setting | None:
        """Return the country of `example` if it has one, else the selected setting, else the bundle's for examples."""
        if example.country:
            return parse_setting(example.country)
        if self.get_setting_choice(bundle) is None:
            return get_example_setting(bundle)
        return self.resolve_setting(bundle)

    def load_assumptions(self, upload: Upload) -> None:
        """Apply an assumptions file, and record the outcome in `messages`. An invalid file changes no selection."""
        try:
            assumptions, trade_off = parse_assumptions(upload.content, upload.name)
        except InputError as error:
            self.messages["assumptions"] = str(error)
            return
        self.selections.set_assumption_values({name: getattr(assumptions, name) for name in NUMERIC_ASSUMPTIONS})
        self.selections.aim = assumptions.aim
        self.messages["assumptions"] = _("The assumptions of %s were loaded.") % upload.name
        if trade_off is not None:
            self.selections.set_trade_off(trade_off)

    def load_uploaded_regions(self) -> CountBasedRegionEstimates | None:
        """Return the estimates from the uploaded region counts, or None. Raises InputError if the file is invalid."""
        if "regions" not in self.uploads.files:
            return None
        return self.call_cached(_fit_uploaded_regions, self.uploads.files["regions"])

    def get_region_settings(self, bundle: Bundle) -> dict[str, Setting]:
        """Return the selectable regions by key: those of the uploaded counts, if valid, then those of `bundle`."""
        try:
            uploaded_regions = self.load_uploaded_regions()
        except InputError:
            uploaded_regions = None
        return self.call_cached(_merge_region_settings, bundle, uploaded_regions)

    def call_cached[Result](self, function: Callable[..., Result], *args: Any) -> Result:
        """Return `function(*args)`, caching the last call of each function so that a rerun does not reparse a file."""
        if function not in self._cache or not _are_arguments_equal(self._cache[function][0], args):
            self._cache[function] = args, function(*args)
        return self._cache[function][1]
