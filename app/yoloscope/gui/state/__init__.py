"""All that the window does, without Qt.

Each tile's player feeds a pipeline, whose `Preview` sink hands the newest result to the tile's presenter. That draws
it, and it waits in `Presenter.shown` for whoever paints it.
"""
