# @package _global_
# cifar10_fast made five times as long, aiming at 94%; untuned, one run reached 92.9%
defaults:
  - cifar10_fast
  - _self_

model:
  widths: [64, 192, 256]
  depths: [2, 3, 2]
  residual: true
data:
  batch_size: 500
  epochs: 18
  crop: 2
  early_sizes: [18, 18, 24, 24, 24, 24, 24, 24, 24]
loss:
  label_smoothing: 0.2
optimizer:
  lr: 0.09
  adam_share: 0.6
