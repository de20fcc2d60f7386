"""From training rows to a fitted readout: propose, fit, hold out, weigh and calibrate."""
