"""A script that reports another process's growth, until its own input is closed. Linux only.

The kernel's out-of-memory killer gives its victim no warning, but it counts its kills. Each line
has that count, so a higher count after the process has died shows what ended it. The script
reports as it goes, because a container's processes may all be killed together.
"""

import os
import select
import sys
from pathlib import Path

# A process that has grown by less is not what exhausted the memory.
MIN_GROWTH = 32 * 2**20
_INTERVAL = 0.01


def oom_kills() -> tuple[str, int]:
    """The id of this boot, and the kills since. Raises OSError where the system does not say."""
    counters = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return boot, int(counters.get("oom_kill", 0))


def _resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def _watch(pid: int) -> None:
    reported = _resident_bytes(pid)
    os.write(2, b"Watching\n")
    while True:
        # The count is read first: a victim has freed its memory soon after it is counted.
        boot, kills = oom_kills()
        if (size := _resident_bytes(pid)) > reported + MIN_GROWTH:
            os.write(1, f"Memory {size} {boot} {kills}\n".encode())
            reported = size
        if select.select([0], [], [], _INTERVAL)[0]:
            return


if __name__ == "__main__":
    _watch(int(sys.argv[1]))
