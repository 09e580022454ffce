"""What the CLIs' hooks and plugins share."""
