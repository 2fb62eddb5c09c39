"""Studies that measure the optimiser against its sources and its rivals.

Each study is a module with a `Size`, its named `SIZES`, and a function `study(size, runs)` that
returns `Findings`. Start reading at `study.validate`, which runs any of them.
"""
