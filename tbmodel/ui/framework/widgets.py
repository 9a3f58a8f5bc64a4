"""Controlled widgets: each takes its current value and an `on_change` callback that stores a new value.

A widget's default is its current value, so it stays correct when the browser remounts it. If the value changes other
than through the widget, the widget gets a new key, so the browser cannot send a stale value back.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from tbmodel.language import _
from tbmodel.tables.reader import Upload
from tbmodel.ui.framework import session
from tbmodel.ui.framework.display import escape_markdown
from tbmodel.ui.framework.server_patches import remove_uploaded_file

DEBOUNCE_INTERVAL = "400ms"  # values are sent while typing, because a phone's numeric keypad may have no Enter key


def _bind_widget(
    name: str,
    value: Any,
    on_change: Callable[[Any], object],
    create_widget: Callable[..., Any],
    dom_value: Any,
    identity: Any = None,
    normalize: Callable[[Any], Any] = lambda raw_value: raw_value,
) -> None:
    """Render `create_widget` under a managed key, and call `on_change` once for each new value.

    `dom_value` is `value` as screen.js reads it from the DOM. A change of `identity` creates a new widget. `normalize`
    converts the widget's return value before it is compared and stored.
    """
    context = session.get_context()
    previous_state = context.widget_states.get(name)
    if previous_state is None or (previous_state.value, previous_state.identity) != (value, identity):
        context.created_widget_count += 1
        key = f"view-{re.sub('[^a-z_]', '', name)}-{context.session_token}-{context.created_widget_count}"
        context.widget_states[name] = session.WidgetState(key, value, identity)
    widget_state = context.widget_states[name]
    context.expected_widget_values[widget_state.key] = dom_value

    def apply_value(raw_value: Any) -> bool:
        if context.widget_states[name] is not widget_state or normalize(raw_value) == widget_state.value:
            return False
        widget_state.value = normalize(raw_value)
        on_change(widget_state.value)
        return True

    def apply_session_value() -> None:
        apply_value(st.session_state.get(widget_state.key, widget_state.value))

    returned_value = create_widget(key=widget_state.key, on_change=apply_session_value)
    # Streamlit skips a callback if the next action interrupts it, so the return value is applied as well.
    if apply_value(returned_value):
        st.rerun()


def render_selectbox[Option: str](
    name: str,
    label: str,
    options: Mapping[Option, str],
    value: Option | None,
    on_change: Callable[[Option], object],
    owner: object = None,
    **kwargs: Any,
) -> None:
    """Render a select box over `options` (key to label); call `on_change` with the selected key.

    A new `owner`, such as the next patient's form, recreates the widget and discards partially typed text.
    """
    index = None if value is None else list(options).index(value)
    kwargs.setdefault("placeholder", _("Choose"))
    create_widget = partial(st.selectbox, escape_markdown(label), list(options), index, options.__getitem__, **kwargs)
    _bind_widget(
        name, value, on_change, create_widget, ["" if value is None else options[value]], (owner, dict(options))
    )


def render_segmented_control[Option: str](
    name: str,
    label: str,
    options: Mapping[Option, str],
    value: Option | None,
    on_change: Callable[[Option], object],
    owner: object = None,
    **kwargs: Any,
) -> None:
    """Render a required segmented control over `options`; call `on_change` with the selected key."""
    create_widget = partial(
        st.segmented_control,
        escape_markdown(label),
        list(options),
        default=value,
        required=True,
        format_func=lambda option: escape_markdown(options[option]),
        **kwargs,
    )
    _bind_widget(name, value, on_change, create_widget, [option == value for option in options], (owner, dict(options)))


def render_multiselect(
    name: str, label: str, options: Mapping[str, str], value: tuple[str, ...], on_change: Callable[[tuple], object]
) -> None:
    """Render pills over `options`; call `on_change` with the selected keys, in the order of `options`."""
    create_widget = partial(
        st.pills,
        escape_markdown(label),
        list(options),
        selection_mode="multi",
        default=list(value),
        format_func=lambda option: escape_markdown(options[option]),
        wrap=True,
    )
    is_selected = [option in value for option in options]

    def sort_selection(selected_keys: list[str]) -> tuple[str, ...]:
        return tuple(option for option in options if option in selected_keys)

    _bind_widget(name, value, on_change, create_widget, is_selected, dict(options), sort_selection)


def render_text_input(
    name: str, label: str, texts: dict[str, str], text_key: str, owner: object = None, **kwargs: Any
) -> None:
    """Render a text input that is bound to `texts[text_key]`.

    Numbers use it too, because the browser's number input would turn "4,5" into 45.
    """
    value = texts.get(text_key, "")
    create_widget = partial(
        st.text_input, escape_markdown(label), value, live=DEBOUNCE_INTERVAL, autocomplete="off", **kwargs
    )
    _bind_widget(name, value, partial(texts.__setitem__, text_key), create_widget, [value], owner)


def render_slider(
    name: str, label: str, max_value: float, value: Any, on_change: Callable[[Any], object], step: float, **kwargs: Any
) -> None:
    """Render a slider from 0 to `max_value`. If `value` is a pair, the slider selects a range."""

    def normalize(raw_value: Any) -> Any:
        return tuple(raw_value) if isinstance(value, tuple) else round(raw_value, 2)

    min_value = type(max_value)(0)  # Streamlit requires both bounds to have the same type
    create_widget = partial(st.slider, escape_markdown(label), min_value, max_value, value, step, **kwargs)
    dom_value = list(value) if isinstance(value, tuple) else [value]
    _bind_widget(name, normalize(value), on_change, create_widget, dom_value, normalize=normalize)


def render_file_uploader(name: str, label: str, on_change: Callable[[Upload], object], max_megabytes: int) -> None:
    """Render an uploader that passes each file to `on_change` and then resets.

    Streamlit would discard the file with the widget, so the session stores it. Any file type is accepted: the parser
    explains what is wrong with a file, whereas the browser would show only an icon.
    """

    def consume_file(file: Any) -> None:
        on_change(Upload(file.name, file.getvalue()))
        remove_uploaded_file(file.file_id)
        session.get_context().widget_states[name].value = "consumed"  # any value but None forces a new widget

    create_widget = partial(st.file_uploader, escape_markdown(label), max_upload_size=max_megabytes)
    _bind_widget(
        name, None, consume_file, create_widget, [], normalize=lambda file: file if hasattr(file, "getvalue") else None
    )
