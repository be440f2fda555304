# @package _global_
# Long short-term memory
defaults:
  - override /activation: tanh
  - override /init: orthogonal
  - override /norm: none
  - override /optimizer: adam

model:
  name: lstm
  depth: 1 # stacked layers
  width: 128
  residual: false # skip connections between stacked layers
  dropout: 0.0
  gate_bias: 1.0 # the forget gate's first bias; higher keeps the state for longer
