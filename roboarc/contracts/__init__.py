"""Types for all that crosses a boundary. No I/O."""
