"""Prints a build's headline figures, from its manifest.

python -m benchmarks.sets data/builds/demo
"""

import argparse

from grasp_data import open_build


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+")
    for folder in parser.parse_args().builds:
        history = [entry.stats for entry in open_build(folder).manifest.generations]
        first = history[0]
        last = history[-1]
        sweeping, screening, serial, sweeps = (
            sum(stats[key] for stats in history)
            for key in ("sweep_seconds", "screen_seconds", "coordinator_seconds", "sweeps")
        )
        picking = sum(s.get(f"{k}_seconds", 0) for s in history for k in ("planner", "pick"))
        total = sweeping + screening + picking + serial
        print(
            f"{folder}: stable share {first['stable_share']:.3f} to {last['stable_share']:.3f}; "
            f"last generation: fewest stable {last['fewest_stable']}, greatest overlap "
            f"{last['max_overlap']:.2f}, {last['grasps']} grasps, "
            f"{last['confident'] / last['grasps']:.1%} confident; {sweeps} sweeps; {total:.0f} CPU "
            f"seconds: {sweeping:.0f} sweeping, {screening:.0f} screening, {picking:.0f} picking, "
            f"{serial:.0f} serial ({serial / total:.1%})"
        )


if __name__ == "__main__":
    main()
