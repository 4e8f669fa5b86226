"""This package turns pictures into ink, and ink into the inputs of a network."""
