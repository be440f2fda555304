# Normal with variance 2 / fan_in
name: he
