"""One LightningModule, and the one way to run a config."""
