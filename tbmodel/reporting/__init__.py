"""Text, tables, figures and documents built from computed results. No module here imports Streamlit."""
