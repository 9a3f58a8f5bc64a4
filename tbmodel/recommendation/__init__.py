"""Per-patient recommendations: clinical guideline, safeguards, eligibility, risk and treatment plan."""
