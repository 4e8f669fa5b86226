"""This package shows backpropagation at work (`explain`), and checks a user's own (`check_gradient`)."""
