# @package _global_
# nanoGPT's CPU recipe for a character-level Transformer
defaults:
  - override /model: transformer
  - override /data: shakespeare
  - override /init: normal
  - override /schedule: cosine

model: {depth: 4, width: 128, heads: 4}
data: {batch_size: 12, context: 64}
init: {std: 0.02}
optimizer: {lr: 1.0e-3, betas: [0.9, 0.99], weight_decay: 0.1}
schedule: {warmup: 100, floor: 0.1}
trainer: {max_steps: 2000, clip: 1.0, eval_every: 500}
