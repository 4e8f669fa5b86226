"""Whole jobs, from files to files. Each command is one of these plus printing."""
