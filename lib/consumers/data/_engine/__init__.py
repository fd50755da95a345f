"""The one reader of events and orders: usual names, rows to set aside, and absent days."""
