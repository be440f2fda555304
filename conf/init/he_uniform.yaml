# Uniform with He's variance
name: he_uniform
