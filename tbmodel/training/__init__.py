"""Model training: pipelines, resampling, holdout validation and recalibration."""
