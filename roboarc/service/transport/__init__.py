"""How requests reach the app: the port, its connections, and the limit on their rate."""
