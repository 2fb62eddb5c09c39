"""Times the viewer on sets of 16 objects and of 10,000, which repeat a build's last generation.

python -m benchmarks.viewing data/builds/demo
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.loading import write_large
from hardgrasp.pipeline.viewer.catalogue import open_catalogue


def timed(action):
    """Calls `action`, and returns its result and the CPU milliseconds that it took."""
    started = time.process_time()
    return action(), 1e3 * (time.process_time() - started)


def measure(path):
    """Returns the CPU milliseconds to open and list a set, to search it, and to load an object."""
    catalogue, opening = timed(lambda: open_catalogue(path))
    listing, reading = timed(lambda: catalogue.listing(0))
    labels, searching = timed(lambda: list(map(listing.label, listing.matching("0", (0, 1)))))
    return opening + reading, searching, timed(lambda: catalogue.load((0, len(labels) - 1)))[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build")
    build = parser.parse_args().build
    with tempfile.TemporaryDirectory() as scratch:
        for count in (16, 10_000):
            write_large(build, path := Path(scratch, str(count)), count)
            times = measure(path)
            print("{:,} objects: open {:.0f} ms, search {:.0f}, load {:.0f}".format(count, *times))


if __name__ == "__main__":
    main()
