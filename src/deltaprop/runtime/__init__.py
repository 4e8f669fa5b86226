"""This package holds what the program needs from the machine: cores, safe writing and a cluster."""
