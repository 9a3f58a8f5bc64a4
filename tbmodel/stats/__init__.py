"""Statistics on NumPy arrays: metrics, net benefit, calibration, hierarchical fits and resampling splits."""
