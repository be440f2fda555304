# Two interlocking spirals
name: spirals
batch_size: 32
epochs: 60 # unless trainer.max_steps or trainer.max_epochs is set
size: 1000 # training examples
noise: 0.03
