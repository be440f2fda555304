# max(0, z)
name: relu
