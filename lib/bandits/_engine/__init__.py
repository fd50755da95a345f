"""The compiled simulator. Start at `tasks.run`, which calls the one loop in `loop.py`."""
