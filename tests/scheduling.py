"""Hand out the whole suite to xdist's workers by folder, the longest first.

The files of a folder call the same functions, which one worker then traces only once. By default
xdist hands out the files with the fewest tests last, and some of those take minutes.
"""

from pathlib import PurePosixPath

from xdist.scheduler import LoadFileScheduling

LONGEST_FIRST = [
    "tests/test_manual.py",
    "tests/identification",
    "tests/surrogate",
    "tests/loop",
]


def unit(nodeid):
    """A test's folder under `tests/`, or else its file."""
    return "/".join(PurePosixPath(nodeid.partition("::")[0]).parts[:2])


def place(item):
    name = unit(item.nodeid)
    return LONGEST_FIRST.index(name) if name in LONGEST_FIRST else len(LONGEST_FIRST)


class ByFolder(LoadFileScheduling):
    def __init__(self, config, log):
        config.option.loadscopereorder = False
        super().__init__(config, log)

    def _split_scope(self, nodeid):
        return unit(nodeid)
