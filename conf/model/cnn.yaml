# @package _global_
# Convolution and pooling, on images or sequences
defaults:
  - override /activation: relu
  - override /init: he
  - override /norm: none
  - override /optimizer: adam

model:
  name: cnn
  depth: 3 # convolutions
  width: 32 # channels of the first; they double after each pooling
  kernel: 3
  stride: 1
  padding: same # same, valid or a number of pixels
  pooling: max # max, avg or none; halves the map while it is 4 or more across
  residual: false
  dropout: 0.0
