"""The verbs that have a robot react to its senses."""
