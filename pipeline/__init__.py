"""Joins `earl`, `grasp_sim` and `grasp_data` into builds. Nothing here knows of Prefect.

It is imported as `hardgrasp.pipeline`. Start at `search.evolution.SweepEvolution`.
"""

if __name__ != "hardgrasp.pipeline":  # A second name would make a second copy of every class.
    raise ImportError(f"import hardgrasp.pipeline, and not {__name__}")
