# @package _global_
# He et al.'s residual networks and their plain twins
defaults:
  - override /activation: relu
  - override /init: he
  - override /norm: batch
  - override /optimizer: momentum

model:
  name: resnet
  depth: 20 # 18, 34, 50, 101 or 152 for the ImageNet family; any other 6n+2 for CIFAR's
  width: null # channels of the first stage; null is the paper's 16 (CIFAR) or 64 (ImageNet)
  residual: true
  dropout: 0.0
