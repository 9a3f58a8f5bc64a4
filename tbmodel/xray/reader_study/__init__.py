"""Reader studies, which compare clinicians with and without the model. Serving one does not need torch."""
