"""Lists of words, written as text to keep them short."""


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())
