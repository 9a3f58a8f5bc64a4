"""The X-ray page's form and result. Import it only if the `xray` extra is installed."""

from functools import partial

import numpy as np
import streamlit as st

from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.reporting.common.formatting import join_sentences
from tbmodel.ui.components.questions import render_question
from tbmodel.ui.components.uploaders import render_file_input
from tbmodel.ui.framework import display, widgets
from tbmodel.ui.framework.router import fragment
from tbmodel.ui.state.app_config import AppConfig
from tbmodel.ui.state.numeric_inputs import NUMERIC_INPUTS
from tbmodel.ui.state.session_state import SessionState
from tbmodel.ui.state.upload_state import XRAY_SLOT
from tbmodel.xray.ensemble import load_ensemble_and_site
from tbmodel.xray.imaging.image import GreyscaleImage
from tbmodel.xray.imaging.loader import MAX_FILE_BYTES, load_image
from tbmodel.xray.imaging.rendering import dim_outside_box, encode_heat_map_uri, encode_image_uri
from tbmodel.xray.interpretation import interpret_prediction
from tbmodel.xray.manifest import parse_covariates
from tbmodel.xray.messages import (
    RESEARCH_ONLY_NOTICE,
    format_covariate_warnings,
    format_interpretation_notes,
    format_model_properties,
    format_model_source,
    format_score,
)
from tbmodel.xray.schema import FINDINGS


@fragment
def _render_images(state: SessionState, image_uri: str, heat_map_uri: str) -> None:
    """Render the image, its heat map overlay and the opacity slider."""
    display.render_macro(
        "render_xray_images", image_uri, heat_map_uri, state.xray.heat_map_opacity / 100, template="xray.html"
    )
    on_change = partial(setattr, state.xray, "heat_map_opacity")
    widgets.render_slider(
        "opacity", _("Heat map opacity"), 100, state.xray.heat_map_opacity, on_change, 5, format="%d%%"
    )


def _render_lung_box_inputs(state: SessionState, image: GreyscaleImage) -> np.ndarray:
    """Render the lung range sliders, and return the box as (left, top, right, bottom) in original image pixels."""

    def render_range_slider(name: str, label: str, default_range: tuple[int, int]) -> tuple[int, int]:
        value = state.xray.lung_ranges.get(name, default_range)
        widgets.render_slider(name, label, 100, value, partial(state.xray.lung_ranges.__setitem__, name), 1)
        return value

    height, width = np.array(image.pixels.shape) / image.scale
    left, right = render_range_slider("across", _("Lungs, from left to right (%)"), (10, 90))
    top, bottom = render_range_slider("down", _("Lungs, from top to bottom (%)"), (10, 80))
    return np.array([left * width, top * height, right * width, bottom * height]) / 100


def render_xray_page(state: SessionState) -> None:
    """Render the image uploader, the covariate form and, once an image is uploaded, the prediction."""
    config = AppConfig.from_environment()
    ensemble, site = load_ensemble_and_site(config.xray_model, config.xray_site)
    model = ensemble.model
    display.render_notice(_(RESEARCH_ONLY_NOTICE), "warn")
    display.render_caption(format_model_source(model))
    left_column, right_column = st.container(key="xray-image").columns([2, 3], gap="large")
    with left_column:
        render_file_input(state, XRAY_SLOT, _("A frontal chest X-ray: DICOM, PNG or JPEG"), MAX_FILE_BYTES // 10**6)
        if upload := state.uploads.files.get(XRAY_SLOT):
            for column in model.covariate_columns:
                render_question(state.xray.form, column, compact=True)
            widgets.render_text_input(
                "tb_prevalence",
                _(NUMERIC_INPUTS["tb_prevalence"].label),
                state.selections.input_texts,
                "tb_prevalence",
                placeholder=_("Optional"),
            )
            prevalence_percent = state.selections.parse_input("tb_prevalence")
            prevalence = None if prevalence_percent is None else prevalence_percent / 100
            image = load_image(upload.content)
            lung_box = _render_lung_box_inputs(state, image) if model.requires_lung_box else None
            answers, entry_error = state.xray.form.parse_answers(model.covariate_columns)
            if entry_error:
                raise InputError(entry_error)
            covariates = parse_covariates(answers)
            prediction = ensemble.predict_image(image, covariates, lung_box)
            interpretation = interpret_prediction(prediction, model, site, prevalence)
            interpretation_notes = format_interpretation_notes(model, site, prevalence)
            findings = {
                _(column.label): prediction.finding_scores[column.name]
                for column in FINDINGS
                if column.name in prediction.finding_scores
            }
            display.render_macro(
                "render_xray_result",
                interpretation,
                format_score(interpretation, site),
                findings,
                interpretation_notes,
                template="xray.html",
            )
            for warning in format_covariate_warnings(model, covariates):
                display.render_notice(warning, "warn")
            with right_column:
                _render_images(
                    state, encode_image_uri(dim_outside_box(image, lung_box)), encode_heat_map_uri(prediction.heat_map)
                )
    with st.expander(_("About this model")):
        display.render_macro("render_definition_list", format_model_properties(model))
        display.render_caption(
            join_sentences([_(display.UPLOAD_RETENTION_NOTE), _("No DICOM identifier is shown or kept.")])
        )
