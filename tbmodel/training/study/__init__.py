"""The study: a resumable comparison of all pipelines on one register."""
