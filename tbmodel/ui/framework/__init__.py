"""Routing, widget binding, rendering primitives and Streamlit server patches."""
