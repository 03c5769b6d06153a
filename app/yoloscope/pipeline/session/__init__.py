"""All that the window does, without Qt.

A frame goes from the player's thread (read, infer) to the presenter's (select, track, draw), and waits in
`Session.shown` for whoever paints it. Each hand-over keeps only the newest.
"""
