"""Fixtures of the parity tests, which run the built program beside other libraries."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MPIRUN_OPTIONS = ["--oversubscribe", "--bind-to", "none"]
MPIRUN_OPTIONS += ["--mca", "pml", "ob1", "--mca", "btl", "self,sm"]


@pytest.fixture(scope="session")
def phasor():
    """`phasor(*args, ranks=1)` runs the program, requires status 0 and returns its stdout."""
    program = os.environ.get("PHASOR_PROGRAM", ROOT / "build/bin/phasor")

    def run(*args, ranks=1):
        launcher = ["mpirun", "-n", ranks, *MPIRUN_OPTIONS] if ranks > 1 else []
        command = [str(word) for word in (*launcher, program, *args)]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run
