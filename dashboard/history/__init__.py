"""What happened to objects and what people did: models, the recorder, retention and the admin."""
