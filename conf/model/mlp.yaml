# @package _global_
# Fully connected layers
defaults:
  - override /activation: relu
  - override /init: he
  - override /norm: none
  - override /optimizer: adam

model:
  name: mlp
  depth: 3 # hidden layers; 0 is a linear model
  width: 128
  residual: false # true makes each hidden layer a pre-norm residual block
  expansion: null # how much wider a residual block is inside; null is 4
  dropout: 0.0
