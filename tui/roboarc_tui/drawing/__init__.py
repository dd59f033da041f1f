"""Colors, styled lines and braille pictures."""
