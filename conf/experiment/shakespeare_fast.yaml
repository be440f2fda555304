# @package _global_
# A small Transformer that learns Shakespeare's spelling in seconds
defaults:
  - override /model: transformer
  - override /data: shakespeare
  - override /init: torch
  - override /schedule: cosine

model: {depth: 2, width: 96, heads: 4, positions: rotary}
data: {batch_size: 24, context: 64}
optimizer: {lr: 6.0e-3, betas: [0.9, 0.99]}
schedule: {warmup: 50}
trainer: {max_steps: 1100, eval_every: 1100}
