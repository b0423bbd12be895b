"""Several ensembles under one answer: calibration over folds, voting and stacking."""
