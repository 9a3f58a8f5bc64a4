"""Reading an uploaded file for the interactive matching step."""

from tbmodel.data.mapping.matching import TableMatching
from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.readers.patient_table import read_patients
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import Schema
from tbmodel.tables.reader import Upload


def match_file(upload: Upload, column_map: ColumnMap, schema: Schema, is_list: bool) -> TableMatching:
    """Parse `upload` with and without the codes of `column_map`, as a patient list if `is_list`, else as a register."""

    def parse_upload(applied_map: ColumnMap) -> ParsedTable:
        return read_patients(upload, applied_map, schema, partial=is_list, baseline=not is_list)

    parsed = parse_upload(column_map)
    parsed_without_codes = parsed
    if column_map.values or column_map.codes:
        parsed_without_codes = parse_upload(column_map.model_copy(update={"values": {}, "codes": {}}))
    return TableMatching(parsed, column_map, parsed_without_codes)
