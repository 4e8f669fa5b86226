"""From pictures to ink, and from ink to what a network takes."""
