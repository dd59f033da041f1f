"""What is sensed, with or without a body: the board, tests of a sense, and interlocks."""
