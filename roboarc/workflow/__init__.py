"""Reads a workflow from JSON or YAML, and checks it against a robot before anything moves.

Reading starts in `files`. Text becomes plain data (`notation`, `yaml_text`, `source`), then drafts
of nodes (`outline`), and then a `Workflow` (`building`, `shapes`).

Checking starts in `validate`. It checks values (`values`, `static_values`), references
(`references`, `reference_types`) and resources (`resources`).
"""
