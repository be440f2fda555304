# Every weight init.value
name: constant
value: 0.01
