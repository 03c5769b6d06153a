"""What only `serve` writes: the database, clips, alerts, webhooks and MQTT."""
