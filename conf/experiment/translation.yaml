# @package _global_
# English to French with Bahdanau attention, sized for two cores
defaults:
  - override /model: seq2seq
  - override /data: multi30k
  - override /schedule: cosine

optimizer: {lr: 3.0e-3}
schedule: {warmup: 50}
trainer: {max_epochs: 4, clip: 1.0}
