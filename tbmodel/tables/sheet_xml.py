"""Scanners of the sheet metadata that cell values omit: extent, notes, merged ranges and uncalculated formulas."""

import io
import posixpath
import re
import struct
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree

CellIndex = tuple[int, int]  # zero-based row and column
_TABLE_NS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE_NS = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_FILLED_CELL_PATTERN = re.compile(rb"""\sr=["']([A-Z]{0,7})(\d{1,12})["'][^<>]*(?<!/)>(?!</|<(?:\w+:)?c\s[^<>]*/>)""")
_XLS_DIMENSIONS_PATTERN = re.compile(
    rb"\x00\x02\x0e\x00(..\x00\x00..[\x00\x01]\x00.\x00.[\x00\x01])\x00\x00", re.DOTALL
)


@dataclass
class SheetMetadata:
    """The extent and annotations of one sheet, obtained without allocating its grid."""

    row_count: int = 0
    column_count: int = 0
    filled_count: int = 0
    merged_ranges: list[tuple[CellIndex, CellIndex]] = field(default_factory=list)
    uncalculated_cells: list[CellIndex] = field(default_factory=list)
    notes: dict[CellIndex, str] = field(default_factory=dict)
    text_boxes: list[str] = field(default_factory=list)


def _parse_column_number(letters: str) -> int:
    """Convert column letters to a one-based number: "A" to 1, "AA" to 27."""
    return sum((ord(letter) - ord("A") + 1) * 26**exponent for exponent, letter in enumerate(reversed(letters)))


def _parse_cell_reference(reference: str) -> CellIndex:
    """Convert a reference such as "B3" to zero-based `(row, column)` indices."""
    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]) - 1, _parse_column_number(letters) - 1


def _read_relationships(archive: zipfile.ZipFile, part_path: str) -> dict[str, str]:
    """Return the archive paths of the parts that `part_path` refers to, by relationship id."""
    directory, file_name = posixpath.split(part_path)
    relationships_path = f"{directory}/_rels/{file_name}.rels"
    if relationships_path not in archive.namelist():
        return {}
    return {
        element.attrib["Id"]: posixpath.normpath(posixpath.join(directory, element.attrib["Target"])).lstrip("/")
        for element in ElementTree.fromstring(archive.read(relationships_path))
    }


def _find_uncalculated_cells(xml: bytes, needs_recalculation: bool) -> Iterator[CellIndex]:
    """Yield the formula cells of a sheet that have no cached value."""
    if not re.search(rb"[<:]f\b", xml):
        return
    row_index = -1
    for _event, row in ElementTree.iterparse(io.BytesIO(xml)):
        if not row.tag.endswith("}row"):
            continue
        # Without the optional attribute "r", a row or a cell follows the previous one.
        row_index = int(row.get("r", row_index + 2)) - 1
        column_index = -1
        for cell in row.iterfind("{*}c"):
            column_index = _parse_cell_reference(cell.attrib["r"])[1] if "r" in cell.attrib else column_index + 1
            value = cell.findtext("{*}v")
            # A string formula may evaluate to "". Writers that cannot calculate store no value, or 0.
            is_missing = not value and cell.get("t") not in ("str", "inlineStr")
            if cell.find("{*}f") is not None and (is_missing or (value == "0" and needs_recalculation)):
                yield row_index, column_index
        row.clear()


def _scan_xlsx_sheet(archive: zipfile.ZipFile, part_path: str, needs_recalculation: bool) -> SheetMetadata:
    xml = archive.read(part_path)
    metadata = SheetMetadata()
    if references := _FILLED_CELL_PATTERN.findall(xml):
        last_column = max({letters for letters, _row in references}, key=lambda letters: (len(letters), letters))
        metadata.row_count = max(map(int, {row for _letters, row in references}))
        metadata.column_count = max(_parse_column_number(last_column.decode()), 1)
        metadata.filled_count = len(references)
    metadata.uncalculated_cells.extend(_find_uncalculated_cells(xml, needs_recalculation))
    for path in _read_relationships(archive, part_path).values():
        if re.search(r"/comments?\d*\.xml$", path) and path in archive.namelist():
            for comment in ElementTree.fromstring(archive.read(path)).iterfind(".//{*}comment"):
                metadata.notes[_parse_cell_reference(comment.attrib["ref"])] = "".join(comment.itertext())
        elif re.search(r"/drawings/drawing\d*\.xml$", path) and path in archive.namelist():
            shapes = ElementTree.fromstring(archive.read(path)).iterfind(".//{*}txBody")
            texts = (" ".join(run.text or "" for run in shape.iterfind(".//{*}t")).strip() for shape in shapes)
            metadata.text_boxes += filter(None, texts)
    return metadata


def _is_flag_set(workbook: ElementTree.Element, tag: str, attribute: str) -> bool:
    return any(element.get(attribute) in ("1", "true") for element in workbook.iterfind(f"{{*}}{tag}"))


def uses_1904_dates(content: bytes) -> bool:
    """Return whether the .xlsx or OpenDocument workbook in `content` counts its days from 1904."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "content.xml" in archive.namelist():
            return re.search(rb"null-date[^>]*1904-01-01", archive.read("content.xml")) is not None
        return _is_flag_set(ElementTree.fromstring(archive.read("xl/workbook.xml")), "workbookPr", "date1904")


def scan_xlsx(archive: zipfile.ZipFile) -> dict[str, SheetMetadata]:
    """Return the metadata of each sheet of an .xlsx archive by sheet name, without merged ranges."""
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    part_paths = _read_relationships(archive, "xl/workbook.xml")
    needs_recalculation = _is_flag_set(workbook, "calcPr", "fullCalcOnLoad")
    return {
        sheet.attrib["name"]: _scan_xlsx_sheet(archive, part_paths[relationship_id], needs_recalculation)
        for sheet in workbook.iterfind(".//{*}sheet")
        for attribute, relationship_id in sheet.attrib.items()
        if attribute.endswith("}id")
    }


def _scan_ods_row(metadata: SheetMetadata, row: ElementTree.Element, row_index: int, row_repeats: int) -> None:
    """Update `metadata` with the cells of `row`, which occurs `row_repeats` times from `row_index`."""
    column_index = 0
    for cell in row:
        column_repeats = int(cell.get(f"{_TABLE_NS}number-columns-repeated", 1))
        has_content = f"{_OFFICE_NS}value-type" in cell.attrib or len(cell) > 0
        has_formula = f"{_TABLE_NS}formula" in cell.attrib
        if has_content or has_formula:
            metadata.row_count = row_index + row_repeats
            metadata.column_count = max(metadata.column_count, column_index + column_repeats)
            metadata.filled_count += 1
        if has_formula and not has_content:
            metadata.uncalculated_cells.append((row_index, column_index))
        if (annotation := cell.find(f"{_OFFICE_NS}annotation")) is not None:
            paragraphs = ("".join(paragraph.itertext()) for paragraph in annotation.iterfind("{*}p"))
            metadata.notes[row_index, column_index] = " ".join(paragraphs)
        row_span = int(cell.get(f"{_TABLE_NS}number-rows-spanned", 1))
        column_span = int(cell.get(f"{_TABLE_NS}number-columns-spanned", 1))
        if row_span * column_span > 1:
            bottom_right = (row_index + row_span - 1, column_index + column_span - 1)
            metadata.merged_ranges.append(((row_index, column_index), bottom_right))
        column_index += column_repeats


def scan_ods(archive: zipfile.ZipFile) -> dict[str, SheetMetadata]:
    """Return the metadata of each sheet of an OpenDocument archive by sheet name."""
    metadata_by_sheet = {}
    metadata = SheetMetadata()
    row_index = 0
    for _event, element in ElementTree.iterparse(archive.open("content.xml")):
        if element.tag == f"{_TABLE_NS}table-row":
            row_repeats = int(element.get(f"{_TABLE_NS}number-rows-repeated", 1))
            _scan_ods_row(metadata, element, row_index, row_repeats)
            row_index += row_repeats
            element.clear()
        elif element.tag == f"{_TABLE_NS}table":
            metadata_by_sheet[element.attrib[f"{_TABLE_NS}name"]] = metadata
            metadata = SheetMetadata()
            row_index = 0
    return metadata_by_sheet


def scan_xls(content: bytes) -> Iterator[SheetMetadata]:
    """Yield the row and column counts of each sheet of an .xls file, from its DIMENSIONS record."""
    for record in _XLS_DIMENSIONS_PATTERN.findall(content):
        _first_row, row_count, _first_column, column_count = struct.unpack("<IIHH", record)
        yield SheetMetadata(row_count, column_count)
