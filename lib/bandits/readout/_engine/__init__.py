"""The readout's machinery: reading files, and holding their rows as arrays."""
