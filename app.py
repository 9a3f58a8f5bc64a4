"""The Streamlit entry point, which runs the router."""

from tbmodel.ui.framework.router import run_router

run_router()
