"""Machinery of the next-purchase study: indexing, sums by group, sampling and blending."""
