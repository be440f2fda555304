# Zero-centred; saturates on both sides
name: tanh
