"""Settings, secrets and the folders that aahub owns."""
