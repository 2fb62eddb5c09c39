"""The problems on which the optimiser is validated."""
