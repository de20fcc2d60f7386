"""Every "auto" rule: from training rows to a fitted readout."""
