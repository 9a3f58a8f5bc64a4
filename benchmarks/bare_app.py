"""Baseline Streamlit app for the page benchmarks: one slider and one chart."""

import plotly.graph_objects as go
import streamlit as st

trade_off = st.slider("Trade-off λ", 0.0, 10.0, 2.0, 0.1)
st.html(f'<p class="tb" data-lambda="{trade_off:g}">{trade_off:g}</p>')
st.plotly_chart(go.Figure(go.Scatter(y=[trade_off * x for x in range(101)])))
