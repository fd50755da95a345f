"""Machinery behind the causal study: graph text, coding of columns, terms and regressions."""
