"""The seeds of a random test. WEIR_SEEDS=17 chooses that one, and WEIR_SEEDS=100-199 those."""

import os


def seeds(usual: str) -> range:
    first, _, last = os.environ.get("WEIR_SEEDS", usual).partition("-")
    return range(int(first), int(last or first) + 1)
