"""Fitting parameters to rows, on either engine."""
