"""The consumer study's machinery: one reader of events and orders, and what makes networks fast."""
