"""What the dashboard knows, folded from the log. There is no Textual in here."""
