"""The bandit study's machinery.

The compiled simulator starts at `tasks.run`, which calls the one loop in `loop`. A table of results
comes in through `reading`, and is held as arrays in `cells`.
"""
