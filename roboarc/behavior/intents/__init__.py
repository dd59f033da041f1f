"""What operators and agents ask of the engine."""
