"""Settings, the prevalence-adjusted model, and its comparison with the treat-all and treat-none baselines."""
