import numpy as np

from lib.fingerprint import fingerprint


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
