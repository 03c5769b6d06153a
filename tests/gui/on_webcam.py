"""Run by test_habits.py, with the virtual webcam plugged in."""

import os
from pathlib import Path


def test_the_camera(user):
    control, bar = Path(os.environ["VIRTUAL_WEBCAM"], "control"), user.window.top_bar
    user.session.sources.open(None)
    user.wait(lambda: "camera to screen" in user.window.status.figures.text())
    assert bar.source.value == "Desk <cam>"
    menu = bar.source.menu()
    menu.aboutToShow.emit()
    assert "Desk <cam> · MJPG 1280x720@30" in [action.text() for action in menu.actions()]
    user.choose(menu.findChild(type(menu)), "640x480@30")
    user.wait(lambda: user.stage.shown.result.frame.picture.size == (640, 480))
    feed = user.session.sources.feed
    user.session.sources.open(feed.text, "1x")
    user.banner("1x")
    user.wait(lambda: user.stage.shown.feed is not feed and user.stage.shown.result.frame.index > 3)
    assert user.stage.shown.result.frame.picture.size == (640, 480)
    control.write_text("unplugged")
    user.banner("Waiting for it to come back")
    last = user.stage.shown.result.frame
    control.write_text("")
    user.banner("is back")
    user.wait(lambda: user.stage.shown.result.frame.index > last.index + 1)
