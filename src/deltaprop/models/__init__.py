"""A model holds networks, together with the encoding of their inputs and the names of their classes."""
