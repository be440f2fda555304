# No non-linearity
name: identity
