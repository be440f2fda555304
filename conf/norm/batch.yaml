# Each feature, across the batch
name: batch
