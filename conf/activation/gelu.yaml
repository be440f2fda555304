# A smooth ReLU, usual in Transformers
name: gelu
