# Uniform with Xavier's variance
name: xavier_uniform
