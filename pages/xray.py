"""X-ray page: whether a chest X-ray indicates a TB test."""

import streamlit as st

from tbmodel import xray
from tbmodel.language import _
from tbmodel.ui.framework import display
from tbmodel.ui.framework.router import initialize_page

context = initialize_page()
st.header(_("Chest X-ray assistance"), anchor=False)
if xray.is_installed():
    with st.spinner(_("Loading the X-ray model")):
        from tbmodel.ui.components.xray_result import render_xray_page
    render_xray_page(context.state)
else:
    display.render_notice(_(xray.INSTALL_INSTRUCTIONS))
