"""Models of tables: what each column is for, and how it becomes inputs of a network."""
