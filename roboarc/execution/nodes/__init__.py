"""One interpreter per node type."""
