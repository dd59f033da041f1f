"""The behavior engine: a pure step (`core`) and the task that ticks it (`engine`)."""
