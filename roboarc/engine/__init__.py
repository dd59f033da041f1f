"""The behavior engine: senses in, rules and intents applied, setpoints out, 50 times a second.

Start at `core.py`, which is one tick with no I/O. `loop.py` runs it on a host.
"""
