"""The verbs that run a workflow, or show it."""
