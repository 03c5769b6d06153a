import subprocess
import sys
import threading

import pytest

from yoloscope.errors import Cancelled
from yoloscope.system.threads import BackgroundCall


def test_the_work_runs_on_another_thread_which_has_ended_when_its_result_comes():
    thread = BackgroundCall("test", threading.current_thread).wait()
    assert thread is not threading.current_thread() and not thread.is_alive()


def test_a_failure_is_raised_for_the_one_who_waits():
    with pytest.raises(ZeroDivisionError):
        BackgroundCall("test", lambda: 1 / 0).wait()


def test_a_cancelled_wait_leaves_the_work_running():
    release, cancel = threading.Event(), threading.Event()
    call = BackgroundCall("test", release.wait)
    with pytest.raises(Cancelled):
        call.wait(cancel, tick=cancel.set)
    assert not call.join(0)
    release.set()
    assert call.result() is True


def test_work_that_never_returns_does_not_keep_the_process_alive():
    script = "import threading, yoloscope.system.threads as t; t.BackgroundCall('test', threading.Event().wait)"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
