"""Terminal tables, figures, pages and TensorBoard, all drawn from records."""
