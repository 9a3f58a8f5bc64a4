"""Session state, query parameters and app configuration. This package does not import Streamlit."""
