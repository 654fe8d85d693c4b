"""Fits, their models and their topology. `nearmass` exports the public names."""
