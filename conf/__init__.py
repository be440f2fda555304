"""The Hydra configs, installed as course_nn.conf."""
