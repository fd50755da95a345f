"""Contributions of events to a prediction, and the checks on them."""
