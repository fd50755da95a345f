"""From a file or the simulator to a log, its examples and their splits by time."""
