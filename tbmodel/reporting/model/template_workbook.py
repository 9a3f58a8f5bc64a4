"""The register template as an Excel workbook."""

import io

from tbmodel.data.schema.columns import Schema
from tbmodel.data.schema.template import build_template, describe_allowed_values
from tbmodel.language import _
from tbmodel.reporting.common.export import write_sheet

VALIDATED_ROW_COUNT = 20_000  # rows to which data validation applies
# Excel's limits on a drop-down list and on an input prompt, in characters.
MAX_LIST_LENGTH = 255
MAX_PROMPT_LENGTH = 255


def build_template_workbook(columns: Schema) -> bytes:
    """Build an XLSX workbook with an empty sheet that validates `columns`, and a sheet of example rows."""
    import xlsxwriter

    examples = build_template(columns)
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        sheet = write_sheet(workbook, _("Patients"), examples.head(0))
        sheet.set_column(
            0, 0, 14, workbook.add_format({"num_format": "@"})
        )  # text format, so that Excel does not round ids
        for column_index, column in enumerate(columns):
            options = ["R", "S"] if column.kind == "result" else list(column.levels)
            validation: dict[str, object] = {"validate": "any"}
            if options and len(",".join(options)) <= MAX_LIST_LENGTH and not any("," in option for option in options):
                validation = {"validate": "list", "source": options}
            elif column.range:
                validation = {
                    "validate": "decimal",
                    "criteria": "between",
                    "minimum": column.range[0],
                    "maximum": column.range[1],
                }
            prompt = f"{_(column.label)}: {describe_allowed_values(column)}. {_(column.help)}"[:MAX_PROMPT_LENGTH]
            sheet.data_validation(
                1, column_index, VALIDATED_ROW_COUNT, column_index, validation | {"input_message": prompt}
            )
        write_sheet(workbook, _("Examples"), examples)
    return buffer.getvalue()
