# SGD with a velocity
name: momentum
lr: 0.01
momentum: 0.9
weight_decay: 0.0
