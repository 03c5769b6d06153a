from tests.gui.state.rig import home, loopback, new_session, numbered, session, walk  # noqa: F401
