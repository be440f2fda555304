"""Ablations: their specs, launching their runs, and judging their claims."""
