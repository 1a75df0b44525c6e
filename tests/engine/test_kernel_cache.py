"""The cache of a kernel that lives outside the engine."""

import os
import subprocess
import sys

KERNEL = """
from vecinos.engine.simd.compiler import kernel
@kernel
def times(x: int) -> int:
    return {} * x
"""


def test_it_is_compiled_again_when_its_own_file_changes(tmp_path):
    def run(factor):
        (tmp_path / "small.py").write_text(KERNEL.format(factor))
        done = subprocess.run(
            [sys.executable, "-B", "-c", "import small; print(small.times(7))"],
            cwd=tmp_path,
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")},
            capture_output=True,
            text=True,
            timeout=300,
        )
        return done.stdout, "Compiling the engine" in done.stderr

    assert [run(2), run(2), run(3)] == [("14\n", True), ("14\n", False), ("21\n", True)]
