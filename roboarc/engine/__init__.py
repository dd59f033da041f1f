"""The behavior engine: senses in, rules and intents applied, setpoints out, 50 times a second."""
