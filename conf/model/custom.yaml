# @package _global_
# Your own class: model.path=FILE.py:CLASS
defaults:
  - override /activation: relu
  - override /init: torch
  - override /norm: none
  - override /optimizer: adam

model:
  name: custom
  path: null
  args: {} # keyword arguments for the class, given as +model.args.NAME=VALUE
