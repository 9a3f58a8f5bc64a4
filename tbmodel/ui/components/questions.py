"""Render one schema column as a form question, which starts unanswered and allows Unknown."""

from collections.abc import Mapping

from tbmodel.data.schema.columns import (
    DISPLAYED_LEVELS,
    SUSPICION_COLUMNS,
    Column,
)
from tbmodel.data.schema.medicines import MEDICINE_LABELS, list_selectable_levels
from tbmodel.language import _
from tbmodel.reporting.common.formatting import capitalize_first
from tbmodel.ui.framework import widgets
from tbmodel.ui.framework.display import escape_markdown
from tbmodel.ui.state.form_state import PatientFormState

UNKNOWN = ""
MAX_BUTTON_OPTIONS = 3


def _get_selected_option(form_state: PatientFormState, name: str, options: Mapping[str, str]) -> str | None:
    answer = form_state.answers.get(name)
    return answer if answer in options else None


def render_button_question(
    form_state: PatientFormState, name: str, label: str, options: Mapping[str, str], help: str | None = None
) -> None:
    """Render a segmented control over `options` that is bound to `form_state.answers[name]`."""
    value = _get_selected_option(form_state, name, options)
    widgets.render_segmented_control(
        f"ask_{name}",
        label,
        options,
        value,
        lambda answer: form_state.answers.update({name: answer}),
        form_state,
        help=help,
    )


def _render_list_question(form_state: PatientFormState, column: Column) -> None:
    """Render yes, no or Unknown for `column` and, after a yes, pills over its levels."""
    name = column.name
    answer = form_state.answers.get(name)
    has_entries = answer not in (None, UNKNOWN, "no")
    widgets.render_segmented_control(
        f"ask_{name}",
        _(column.label),
        {"yes": _("Yes"), "no": _("No"), UNKNOWN: _("Unknown")},
        "yes" if has_entries else answer,
        lambda option: form_state.answers.update({name: option}),
        form_state,
    )
    if has_entries:
        # A bare "yes" names nothing, so the plan asks for a check until a level is selected.
        widgets.render_multiselect(
            f"ask_{name}_levels",
            _("Which?"),
            {level: capitalize_first(_(MEDICINE_LABELS.get(level, level))) for level in list_selectable_levels(column)},
            tuple(level for level in column.levels if level in str(answer).split(";")),
            lambda levels: form_state.answers.update({name: ";".join(levels) or "yes"}),
        )


def render_question(form_state: PatientFormState, column: Column, compact: bool) -> None:
    """Render the input for `column`. With `compact`, up to MAX_BUTTON_OPTIONS options are rendered as buttons."""
    name = column.name
    label = f"{_(column.label)} ({_(column.unit)})" if column.unit else _(column.label)
    if column.is_numeric:
        widgets.render_text_input(f"ask_{name}", label, form_state.answers, name, form_state, placeholder=_("Unknown"))
        return
    if column.kind == "list":
        _render_list_question(form_state, column)
        return
    levels = DISPLAYED_LEVELS.get(column.levels, column.levels)
    level_labels = {level: level if column.kind == "district" else _(level) for level in levels}
    options = {level: capitalize_first(level_label) for level, level_label in level_labels.items()} | {
        UNKNOWN: _("Unknown")
    }
    if compact and len(options) <= MAX_BUTTON_OPTIONS:
        has_help = column.help and column not in SUSPICION_COLUMNS
        help_text = escape_markdown(_(column.help)) if has_help else None
        render_button_question(form_state, name, label, options, help_text)
        return
    value = _get_selected_option(form_state, name, options)
    widgets.render_selectbox(
        f"ask_{name}",
        label,
        options,
        value,
        lambda answer: form_state.answers.update({name: answer or UNKNOWN}),
        form_state,
        placeholder=_("Unknown"),
    )
