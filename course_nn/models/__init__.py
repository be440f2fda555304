"""One architecture per file. Each takes the shape of one example and returns logits."""
