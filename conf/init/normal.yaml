# Normal with spread init.std, whatever the width
name: normal
std: 0.01
