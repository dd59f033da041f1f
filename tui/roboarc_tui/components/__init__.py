"""The widgets. Each draws a part of the model, and none talks to the host."""
