"""What a host senses, with or without a body: the board of readings, and the interlocks."""
