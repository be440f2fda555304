# @package _global_
# He et al. 2015's recipe for ResNet-20 on CIFAR-10; for a GPU
defaults:
  - override /model: resnet
  - override /data: cifar10
  - override /schedule: step

data:
  val_fraction: 0.02 # the paper's final runs train on all 50,000 images
optimizer:
  lr: 0.1
  weight_decay: 1.0e-4
trainer:
  max_steps: 64000
  eval_every: 1000
