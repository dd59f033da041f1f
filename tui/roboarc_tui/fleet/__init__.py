"""The screen of a whole fleet, and the way from it to one robot and back."""
