"""The verbs that control a running host."""
