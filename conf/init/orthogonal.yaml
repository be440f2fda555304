# Every singular value equal to init.gain
name: orthogonal
gain: 1.0
