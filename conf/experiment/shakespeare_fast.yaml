# @package _global_
# A small Transformer that learns Shakespeare's spelling in seconds
defaults:
  - override /model: transformer
  - override /data: shakespeare
  - override /init: torch
  - override /schedule: cosine

model: {depth: 2, width: 96, heads: 4, positions: rotary}
data: {batch_size: 24, context: 64}
optimizer: {lr: 0.014, betas: [0.8, 0.98], weight_decay: 0.1}
schedule: {warmup: 60}
trainer: {max_steps: 850, clip: 0.5}
