"""Compares what was said by its words alone, since recognisers differ in all else."""

import unicodedata
from functools import lru_cache


def says(text: str, phrase: str) -> bool:
    """Whether the words of `phrase` occur in `text` in order, with or without others between."""
    heard = iter(words_of(text))
    return all(word in heard for word in words_of(phrase))


@lru_cache(maxsize=1024)
def words_of(text: str) -> tuple[str, ...]:
    spaced = " "
    for char in unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()):
        if char.isalnum():
            # Chinese and Japanese have no spaces, so each of their characters counts as a word.
            spaced += f" {char} " if unicodedata.east_asian_width(char) == "W" else char
        else:
            is_accent = unicodedata.category(char).startswith("M") and spaced[-1] != " "
            spaced += char if is_accent else " "
    return tuple(spaced.split())
