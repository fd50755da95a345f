"""Run notebooks with checked parameters and turn them into reports."""
