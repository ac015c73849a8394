"""From a model's predictions to a study's figures: ensembles, calibration, thresholds, tables."""
