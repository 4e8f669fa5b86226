"""Seeing backpropagation at work, and checking one's own."""
