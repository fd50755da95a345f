"""What nearly every notebook needs. A kernel imports this while the command is still starting."""

import gc
import importlib

# Imports make many objects that stay for good, so looking for garbage among them only costs time.
gc.disable()
for name in ("notebook", "plots", "parallel", "compiling"):
    importlib.import_module(f"lib.{name}")
gc.freeze()
gc.enable()
