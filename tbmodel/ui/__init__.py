"""The Streamlit app: session state, framework and components."""
