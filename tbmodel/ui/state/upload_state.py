"""Uploaded files and the column maps that they are read with."""

from dataclasses import dataclass, field
from typing import Final, Literal, NamedTuple

from tbmodel.data.readers.patient_table import read_patients
from tbmodel.data.schema.column_map import ColumnMap, load_column_map, parse_column_map
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.tables.reader import Upload
from tbmodel.ui.state.review_state import ReviewState

# A slot holds one file. Its name is part of the uploader's container key.
type TableSlot = Literal["list", "register"]
type UploadSlot = TableSlot | Literal["list_map", "register_map", "film", "regions"]
XRAY_SLOT: Final = "film"
COLUMN_MAP_SLOTS: dict[TableSlot, UploadSlot] = {"list": "list_map", "register": "register_map"}
MIN_HEADER_OVERLAP = 0.75  # the fraction of the previous headers that a new file needs to inherit the edited map


class EditedColumnMap(NamedTuple):
    """A column map with the user's edits, and the headers of the table that it was edited for."""

    column_map: ColumnMap
    headers: list[str]


@dataclass(slots=True)
class UploadState:
    """The files of one session, which are held in memory only, and the edits to their column maps."""

    source_system: str = ""  # the name of the shipped column map; empty for none
    files: dict[UploadSlot, Upload] = field(default_factory=dict)
    edited_maps: dict[TableSlot, EditedColumnMap] = field(default_factory=dict)
    warnings: dict[TableSlot, str] = field(default_factory=dict)  # pending messages for the column map editor
    review: ReviewState = field(default_factory=ReviewState)

    def set_file(self, slot: UploadSlot, upload: Upload | None) -> None:
        """Store `upload` in `slot`, or empty the slot if it is None, and discard map edits that no longer apply."""
        self.files.pop(slot, None)
        if upload:
            self.files[slot] = upload
        for table_slot, map_slot in COLUMN_MAP_SLOTS.items():
            if slot == map_slot:
                self.reset_column_map(table_slot)
            elif slot == table_slot and upload and table_slot in self.edited_maps:
                edited_map = self.edited_maps[table_slot].column_map
                self._reconcile_column_map(table_slot, edited_map, self.load_base_column_map(table_slot))

    def _reconcile_column_map(self, slot: TableSlot, edited_map: ColumnMap, base_map: ColumnMap) -> None:
        """Store `edited_map` if the table has MIN_HEADER_OVERLAP of the previous headers, and `base_map` otherwise.

        A corrected copy of a file inherits the edits. Under different headers, the same codes may mean something else.
        """
        previous_headers = set(self.edited_maps[slot].headers) if slot in self.edited_maps else set()
        try:
            headers = set(read_patients(self.files[slot], edited_map, partial=True).table.headers)
        except InputError:
            headers = previous_headers  # the page reports the error; preserve the edits until the file is fixed
        if len(previous_headers & headers) >= MIN_HEADER_OVERLAP * len(previous_headers):
            self.edited_maps[slot] = EditedColumnMap(edited_map, list(previous_headers))
            return
        self.edited_maps[slot] = EditedColumnMap(base_map, [])
        self.warnings[slot] = _("This table has other headers than the last, so its matching starts again.")

    def set_read_option(self, slot: TableSlot, key: str, value: str) -> None:
        """Set the column map field `key` ("sheet" or "encoding"). An empty `value` restores auto-detection."""
        update = {key: value or None}
        edited_map = self.get_column_map(slot).model_copy(update=update)
        base_map = self.load_base_column_map(slot).model_copy(update=update)
        self._reconcile_column_map(slot, edited_map, base_map)

    def reset_column_map(self, slot: TableSlot) -> None:
        """Discard the edits to the column map of `slot`."""
        self.edited_maps.pop(slot, None)

    def select_source_system(self, source_system: str) -> None:
        """Select a shipped column map, and discard the edits of every slot that has no uploaded map."""
        self.source_system = source_system
        self.edited_maps = {
            slot: edited_map for slot, edited_map in self.edited_maps.items() if COLUMN_MAP_SLOTS[slot] in self.files
        }

    def load_base_column_map(self, slot: TableSlot) -> ColumnMap:
        """Return the unedited column map of `slot`: the uploaded map if there is one, otherwise the shipped map."""
        if map_file := self.files.get(COLUMN_MAP_SLOTS[slot]):
            return parse_column_map(map_file.content, map_file.name)
        return load_column_map(self.source_system or None)

    def get_column_map(self, slot: TableSlot) -> ColumnMap:
        """Return the column map of `slot`, including the user's edits."""
        return self.edited_maps[slot].column_map if slot in self.edited_maps else self.load_base_column_map(slot)
