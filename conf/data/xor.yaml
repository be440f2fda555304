# Four clouds of points that no line separates
name: xor
batch_size: 32
epochs: 20 # unless trainer.max_steps or trainer.max_epochs is set
size: 1000 # training examples
noise: 0.2
