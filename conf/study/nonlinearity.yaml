# Stacked linear layers collapse into one; a hidden layer solves XOR
title: Why a non-linearity
question: Does depth help without an activation function?
setup: >-
  Four noisy clouds in the pattern of XOR, and 600 steps of Adam. Curvature is the share of the
  model's output, over the whole plane, that no single linear layer can reproduce.
base: [data=xor, optimizer.lr=0.01, schedule=cosine, trainer.max_steps=600]
arms:
  one_linear_layer: [model.depth=0]
  five_linear_layers: [model.depth=4, model.width=16, activation=identity, init=xavier]
  one_hidden_relu_layer: [model.depth=1, model.width=16]
seeds: [1, 2, 3, 4, 5]
metrics: [curvature, test_loss, test_accuracy]
figures:
  - {kind: planes, title: What each network decides}
  - {kind: curves, metric: train_loss}
claims:
  - {text: Five linear layers compute one linear function.,
     metric: curvature, arms: [five_linear_layers], expect: lower, value: 1.0e-6, source: the lecture}
  - {text: They do no better than a single layer.,
     metric: test_loss, arms: [five_linear_layers, one_linear_layer], expect: same, margin: 0.02, source: the lecture}
  - {text: One hidden layer with an activation solves XOR.,
     metric: test_accuracy, arms: [one_hidden_relu_layer], expect: higher, value: 0.98, source: the lecture}
