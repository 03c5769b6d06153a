import json
import re
import shlex

from tests.support import ROOT, cli, program, shared
from yoloscope.analytics.setup import Setup, write_setup
from yoloscope.regions import Zone


def test_the_documented_service_command_keeps_its_data_across_a_restart(tmp_path):
    program("gcc")
    unit = (ROOT / "docs/install.md").read_text(encoding="utf-8").replace("\\\n", "")
    words = shlex.split(re.search(r"ExecStart=\S+ (.*)", unit)[1])
    local = {"yolo11n": shared("models/yolo-fastest-darknet"), "/etc/yoloscope/door.json": tmp_path / "door.json"}
    everywhere = Zone("all", ((0, 0), (1280, 0), (1280, 720), (0, 720)))
    write_setup(tmp_path / "door.json", Setup((1280, 720), (everywhere,), "center"))
    rig = [shared("virtual-webcam/with-webcam"), "--video", shared("pictures/zidane.jpg"), "--seconds", 1, "--"]
    events = []
    for _ in range(2):
        done = cli(*(local.get(word, word) for word in words), "--frames", 10, prefix=rig, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        events.append((tmp_path / "events.csv").read_text(encoding="utf-8-sig"))
    assert len([json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]) == 20
    assert len(list((tmp_path / "video").glob("*.mp4"))) == 2
    assert events[1].startswith(events[0])
    assert events[1].count("leave") > events[0].count("leave") > 0
