"""Augmentation, the fit loop, jobs, tuning and the choice of an ensemble."""
