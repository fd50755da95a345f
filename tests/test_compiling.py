import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from lib.compiling import cached_jit, fingerprint


def of(source, **constants):
    exec(source, constants)
    return fingerprint(constants["f"])


def test_a_fingerprint_follows_code_argument_names_callees_and_constants():
    source = "def g(x): return x * K[0]\ndef f(mean): return g(mean)"
    variants = [
        of(source, K=np.ones(2)),
        of(source, K=np.zeros(2)),
        of(source.replace("*", "+"), K=np.ones(2)),
        of(source.replace("mean", "sample"), K=np.ones(2)),
    ]
    assert len(set(variants)) == len(variants)
    assert of(source, K=np.ones(2), unrelated=1) == variants[0]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_rebuilt(suffix, tmp_path):
    script = tmp_path / "doubling.py"
    script.write_text("def double(x):\n    return 2 * x\n")

    def compiled():
        return cached_jit()(runpy.run_path(script, run_name="__main__")["double"])

    assert compiled()(2) == 4
    (file,) = Path(compiled().stats.cache_path).glob(f"doubling*.{suffix}")
    file.write_bytes(file.read_bytes()[:40])
    assert compiled()(3) == 6
    mended = compiled()
    assert mended(4) == 8 and mended.stats.cache_hits


def test_a_function_with_nowhere_to_be_cached_still_compiles():
    scope = {}
    exec("def double(x): return 2 * x", scope)
    assert cached_jit()(scope["double"])(2) == 4


def test_a_fingerprint_holds_no_address_of_this_process():
    script = "import random\nfrom lib.compiling import fingerprint\n"
    script += "print(fingerprint(lambda: random.random()))"
    assert len({subprocess.check_output([sys.executable, "-c", script]) for _ in range(2)}) == 1
