import pytest

from yoloscope.system.shell import is_on, quoted


@pytest.mark.parametrize(
    ("value", "expected"),
    [("1", True), ("Yes", True), ("0", False), (" FALSE ", False), ("off", False), ("no", False), ("", None)],
)
@pytest.mark.parametrize("default", [False, True])
def test_a_switch_is_read_in_any_usual_spelling(monkeypatch, value, expected, default):
    monkeypatch.setenv("SWITCH", value)
    assert is_on("SWITCH", default=default) is (default if expected is None else expected)


def test_a_command_for_windows_is_quoted_for_its_shells():
    words = ["--classes", "person,car", "C:\\my clips\\", "rtsp://a/b?c=1&d=2", 'say "hi"']
    assert quoted(words, "win32") == '--classes "person,car" "C:\\my clips\\\\" "rtsp://a/b?c=1&d=2" "say ""hi"""'
