# Each example, across its features
name: layer
