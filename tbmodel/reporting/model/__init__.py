"""Reports on registers, trained models, studies and external validations."""
