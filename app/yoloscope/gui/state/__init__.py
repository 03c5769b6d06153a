"""All that the window does, without Qt.

A frame goes from the player's thread (read, wait until due) to the inference's, then to the presenter's (select,
track, draw), and waits in `Session.shown` for whoever paints it. Each hand-over keeps only the newest.
"""
