"""From an experiment's results to a verdict and tomorrow's split. `lib.bandits` exports it."""
