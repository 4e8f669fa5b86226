"""From a picture to text: lines, then pieces, then the likeliest way to join the pieces into characters."""
