"""The parts that the models are made of. They need torch alone."""
