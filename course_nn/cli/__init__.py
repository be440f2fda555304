"""The commands. Each checks its input before it imports torch."""
