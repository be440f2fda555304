# ReLU against tanh, dropout, LRN, overlapping pooling and augmentation, on CIFAR-10
title: AlexNet's ingredients
question: Which of AlexNet's five ideas can be seen to help in a small network?
setup: >-
  AlexNet at a quarter of its width, on 5,000 CIFAR-10 images shrunk to 16×16, for 2,000 steps of 64.
  The relu arm has none of the other ideas, and each of the rest changes one thing in it. Every arm
  has its own learning rate.
base: [model=alexnet, data=cifar10, model.width=24, data.image_size=16, data.train_size=5000,
       data.batch_size=64, optimizer.weight_decay=0.0005, schedule=cosine, schedule.warmup=50,
       trainer.max_steps=2000, trainer.eval_every=1000,
       model.dropout=0, model.lrn=false, model.overlap=false, data.crop=0, data.flip=false]
arms:
  relu: []
  tanh: [activation=tanh, init=xavier]
  dropout: [model.dropout=0.5]
  lrn: [model.lrn=true]
  overlap: [model.overlap=true]
  augmentation: [data.crop=2, data.flip=true]
seeds: [1, 2, 3]
learning_rates: [0.01, 0.02, 0.04]
metrics: [steps_to_25_percent, train_error, test_error]
figures:
  - {kind: curves, metric: train_error, arms: [relu, tanh], title: The race to 25% training error}
  - {kind: bars, metric: test_error, title: Adding one idea at a time}
published:
  source: >-
    Krizhevsky et al. 2012, with a four-layer network on all of CIFAR-10. They also report ReLU
    reaching 25% training error 6× sooner than tanh, and 0.4 points from overlapping pooling on ImageNet.
  label: published, at full size
  metric: test_error
  values: {relu: 0.13, lrn: 0.11}
claims:
  - {text: ReLU reaches 25% training error six times sooner than tanh.,
     metric: steps_to_25_percent, arms: [relu, tanh], expect: lower, factor: 6, source: Krizhevsky et al. 2012,
     note: "Here tanh got there first. It starts from Xavier's init on standardised inputs, and a
       network this small leaves it mostly unsaturated. The paper's network, init and data were
       all different, so this does not contradict its measurement, but the factor is no general
       law."}
  - {text: ReLU gets there sooner at all.,
     metric: steps_to_25_percent, arms: [relu, tanh], expect: lower, factor: 1, source: Krizhevsky et al. 2012}
  - {text: Dropout lowers the test error.,
     metric: test_error, arms: [dropout, relu], expect: lower, source: Krizhevsky et al. 2012,
     note: "Dropout slows learning, and that arm has not yet fitted its training set when the run
       ends."}
  - {text: Local response normalisation lowers it.,
     metric: test_error, arms: [lrn, relu], expect: lower, source: Krizhevsky et al. 2012,
     note: "With the paper's constants and activations of this size, it is close to a division by a
       fixed number."}
  - {text: Overlapping pooling lowers it.,
     metric: test_error, arms: [overlap, relu], expect: lower, source: Krizhevsky et al. 2012}
  - {text: Crops and flips lower it.,
     metric: test_error, arms: [augmentation, relu], expect: lower, source: Krizhevsky et al. 2012,
     note: "That arm is still far from fitting its training set, so it has the most to gain from a
       longer run."}
scales:
  smoke: {base: [data=digits, data.train_size=null]}
  paper:
    setup: >-
      The paper's optimiser, batch size, weight decay and 90 epochs, with the full-width 32×32 network on
      CIFAR-10. The paper trained this architecture on ImageNet.
    base: [model.width=96, data.image_size=null, data.train_size=null, data.batch_size=128,
           schedule=step, schedule.warmup=0, trainer.max_steps=null,
           trainer.max_epochs=90, trainer.eval_every=null]
