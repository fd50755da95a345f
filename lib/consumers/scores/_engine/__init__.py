"""Machinery of the scored list: cutting out absent days, and putting reasons into words."""
