import platform
import subprocess
import sys

import pytest

SCRIPT = """
import psutil
from yoloscope.system import heap

def megabytes():
    return psutil.Process().memory_info().rss >> 20

blocks = [bytearray(b"x") * 50_000 for _ in range(2000)]
pins = blocks[::100]
del blocks
held = megabytes()
heap.trim_if_due()
early = megabytes()
heap.TRIM_SECONDS = 0
heap.trim_if_due()
print(held - early, held - megabytes())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is trimmed")
def test_holes_between_living_blocks_go_back_to_the_system_when_it_is_time():
    early_mb, due_mb = map(int, subprocess.check_output([sys.executable, "-c", SCRIPT]).split())
    assert early_mb < 10
    assert due_mb > 80
