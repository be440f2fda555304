"""Measuring gradient flow, predicting it and judging it. It needs torch alone."""
