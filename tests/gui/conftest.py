import pytest
from PySide6.QtCore import QCoreApplication, QEvent

from tests.gui.state.rig import home, loopback, mirror, new_session, numbered, one_fast_model, session, walk  # noqa: F401


@pytest.fixture
def user(qtbot, session):  # noqa: F811
    from tests.gui.user import User

    someone = User(qtbot, session)
    yield someone
    someone.window.close_without_asking()
    assert session.close(60)
    someone.window.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
