# ReLU against tanh, dropout, LRN, overlapping pooling and augmentation, on CIFAR-10
title: AlexNet's ingredients
question: Which of AlexNet's five ideas can be seen to help in a small network?
setup: >-
  AlexNet at a quarter of its width, on 5,000 CIFAR-10 images shrunk to 16×16, for 2,000 steps of 64.
  Each no_ arm leaves one idea out. The relu and tanh arms have no dropout, LRN or augmentation, and
  a learning rate each, as in the paper's race to 25% training error.
base: [model=alexnet, data=cifar10, model.width=24, data.image_size=16, data.train_size=5000, data.crop=2,
       data.batch_size=64, optimizer.lr=0.02, optimizer.weight_decay=0.0005, schedule=cosine,
       schedule.warmup=50, trainer.max_steps=2000, trainer.eval_every=500]
arms:
  alexnet: []
  no_dropout: [model.dropout=0]
  no_lrn: [model.lrn=false]
  no_overlap: [model.overlap=false]
  no_augmentation: [data.crop=0, data.flip=false]
  relu: [model.dropout=0, model.lrn=false, data.crop=0, data.flip=false]
  tanh: [model.dropout=0, model.lrn=false, data.crop=0, data.flip=false, activation=tanh, init=xavier]
seeds: [1, 2, 3]
learning_rates:
  relu: &rates [0.005, 0.01, 0.02]
  tanh: *rates
metrics: [steps_to_25_percent, train_error, test_error]
figures:
  - {kind: curves, metric: train_error, arms: [relu, tanh], title: The race to 25% training error}
  - {kind: bars, metric: test_error, arms: [alexnet, no_dropout, no_lrn, no_overlap, no_augmentation],
     title: Leaving out one idea at a time}
published:
  source: >-
    Krizhevsky et al. 2012, with a four-layer network on all of CIFAR-10. They also report ReLU
    reaching 25% training error 6× sooner than tanh, and 0.4 points from overlapping pooling on ImageNet.
  metric: test_error
  values: {alexnet: 0.11, no_lrn: 0.13}
claims:
  - {text: ReLU reaches 25% training error six times sooner than tanh.,
     metric: steps_to_25_percent, arms: [relu, tanh], expect: lower, factor: 6, source: Krizhevsky et al. 2012}
  - {text: ReLU gets there sooner at all.,
     metric: steps_to_25_percent, arms: [relu, tanh], expect: lower, factor: 1, source: Krizhevsky et al. 2012}
  - {text: Dropout lowers the test error.,
     metric: test_error, arms: [alexnet, no_dropout], expect: lower, source: Krizhevsky et al. 2012}
  - {text: Local response normalisation lowers it.,
     metric: test_error, arms: [alexnet, no_lrn], expect: lower, source: Krizhevsky et al. 2012}
  - {text: Overlapping pooling lowers it.,
     metric: test_error, arms: [alexnet, no_overlap], expect: lower, source: Krizhevsky et al. 2012}
  - {text: Crops and flips lower it.,
     metric: test_error, arms: [alexnet, no_augmentation], expect: lower, source: Krizhevsky et al. 2012}
scales:
  smoke: {base: [data=digits, data.train_size=null]}
  paper:
    setup: >-
      The paper's optimiser, batch, weight decay and 90 epochs, with the full-width 32×32 network on
      CIFAR-10. The paper trained this architecture on ImageNet.
    base: [model.width=96, data.image_size=null, data.train_size=null, data.crop=4, data.batch_size=128,
           optimizer.lr=0.01, schedule=step, schedule.warmup=0, trainer.max_steps=null,
           trainer.max_epochs=90, trainer.eval_every=null]
