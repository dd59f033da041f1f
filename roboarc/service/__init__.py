"""The host over HTTP and WebSocket."""
