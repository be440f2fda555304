# What each PyTorch layer does by default
name: torch
