"""`yoloscope serve`: the runner with a database, clips, alerts and MQTT as its sinks, and a web page."""
