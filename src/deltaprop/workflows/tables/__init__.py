"""Training on tables: a few kinds of network compete on folds of the rows, and the best form a committee."""
