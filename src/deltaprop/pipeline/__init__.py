"""This package takes data to a scored model. Start reading at `train.py`, which lists the steps."""
