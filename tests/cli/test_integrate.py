import configparser
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import cli, program


@pytest.mark.skipif(sys.platform != "linux", reason="desktop entries are for Linux")
def test_the_desktop_entry_starts_this_installation_and_can_be_removed(tmp_path):
    env, path = {"XDG_DATA_HOME": str(tmp_path)}, tmp_path / "applications/yoloscope.desktop"
    assert cli("integrate", "desktop", env=env).returncode == 0
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(path)
    entry = parser["Desktop Entry"]
    assert Path(entry["Icon"]).is_file()
    assert subprocess.run([*shlex.split(entry["Exec"])[:-1], "--version"], capture_output=True).returncode == 0
    cli("integrate", "desktop", "--remove", env=env)
    assert not path.exists()


def test_bash_completes_commands_and_options():
    script = cli("integrate", "completion", "bash").stdout
    for words, wanted in (("yoloscope insp", "inspect"), ("yoloscope run --overw", "--overwrite")):
        ask = f'COMP_WORDS=({words}); COMP_CWORD={words.count(" ")}; _yoloscope; echo "${{COMPREPLY[@]}}"'
        done = subprocess.run([program("bash")], input=f"{script}\n{ask}", capture_output=True, text=True)
        assert done.stdout.split() == [wanted]


def test_the_script_for_zsh_registers_the_function_that_it_defines():
    script = cli("integrate", "completion", "zsh").stdout
    function = re.search(r"^(\w+)\(\) {", script, re.MULTILINE)[1]
    assert script.splitlines()[-1] == f"compdef {function} yoloscope"
