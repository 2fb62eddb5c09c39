"""Does another kind of processor give the same data? Each library in turn loses its vector code.

python -m benchmarks.processors
"""

import argparse
import os
import tempfile
from pathlib import Path

from grasp_data import open_build
from tests.support import data_of, run, tiny_flags

DENIALS = {
    "nothing": {},
    "NumPy": {"NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"},
    "OpenBLAS": {"OPENBLAS_CORETYPE": "Nehalem"},
    "torch": {"ATEN_CPU_CAPABILITY": "default", "ONEDNN_MAX_CPU_ISA": "SSE41"},
    "Numba": {"NUMBA_CPU_NAME": "generic"},
}
"""Maps each library to the environment variables that deny it the newer vector instructions."""


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        reference = Path(scratch, "reference")
        for name, variables in ({"reference": {}} | DENIALS).items():
            out = Path(scratch, name)
            flags = tiny_flags(out, generations=1, grasps=32)
            run(
                "hardgrasp", "build", "--no-prefect", *flags, env=os.environ | variables, check=True
            )
            ours = open_build(out)
            theirs = open_build(reference)
            flipped = (ours[0].read("grasps/stable") != theirs[0].read("grasps/stable")).mean()
            print(
                f"{name}: the same bytes: {data_of(out) == data_of(reference)}; {flipped:.1%} of "
                f"generation 0's labels differ; the same objects: {ours[-1].ids == theirs[-1].ids}",
                flush=True,
            )


if __name__ == "__main__":
    main()
