defaults:
  - _self_
  - activation: relu
  - init: he
  - norm: none
  - optimizer: adam
  - schedule: constant
  - loss: auto
  - data: digits
  # These two come last because they replace the choices above.
  - model: mlp
  - experiment: null

seed: 0 # decides the weights, the order of the data, augmentation and dropout
out: null # the run's folder; null makes a new one under outputs/

trainer:
  max_steps: null # with max_epochs, whichever comes first; with neither, data.epochs
  max_epochs: null
  eval_every: null # steps between validations; null validates after each epoch
  patience: null # stop after this many validations without a better loss, and keep the best weights
  stop_at_error: null # stop at the first validation after the training error falls to this share
  clip: null # the largest allowed norm of the whole gradient
  l1: 0.0 # adds l1 × Σ|w| over the weight matrices to the loss
  decay: all # what optimizer.weight_decay shrinks: all, or matrices, which spares biases and norms
  freeze: [] # parts of the model that do not train: module names, body or head
  rates: {} # parts that have a learning rate of their own, as in {body:1e-4}
  accumulate: 1 # batches per optimiser step
  precision: 32-true # 32-true, bf16-mixed, 16-mixed, or auto: bf16 where the hardware has it
  accelerator: auto # auto, cpu, gpu, cuda or mps
  devices: 1 # processes per node, which share each batch
  nodes: 1
  compile: false # pass the model through torch.compile; on a GPU, with CUDA graphs
  graphs: false # on an NVIDIA card, replay a built-in model's passes as CUDA graphs, without compiling
  diagnostics: true # measure gradient flow while training
