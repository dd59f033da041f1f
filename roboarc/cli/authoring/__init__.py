"""The verbs that write and check a workflow. None of them opens a robot."""
