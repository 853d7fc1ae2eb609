"""Output in encodings that lack the report's symbols, such as cp1252 for redirected output on Windows."""

import codecs
import io
import sys
import unicodedata

_ERROR_HANDLER_NAME = "entropy_lab_transliterate"
_ASCII_BY_SYMBOL = {
    **{"±": "+/-", "×": "x", "·": "*", "−": "-", "–": "-", "≤": "<=", "≥": ">=", "≈": "~", "→": "->"},
    **{"⟨": "<", "⟩": ">", "∞": "inf", "√": "sqrt", "∫": "integral", "⁻": "^-"},
}


def enable_transliteration() -> None:
    """Make standard output and error spell out, instead of failing on, characters that they cannot encode."""
    codecs.register_error(_ERROR_HANDLER_NAME, _transliterate_error)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_ERROR_HANDLER_NAME)


def _transliterate_error(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object
    replacements = (_transliterate(text[index], text[index - 1 : index]) for index in range(error.start, error.end))
    return "".join(replacements), error.end


def _transliterate(character: str, previous_character: str) -> str:
    if character in _ASCII_BY_SYMBOL:
        return _ASCII_BY_SYMBOL[character]
    if (name := unicodedata.name(character, "")).startswith("GREEK"):
        return name.split()[-1].title() if character.isupper() else name.split()[-1].lower()
    is_exponent_start = name.startswith("SUPERSCRIPT") and previous_character.isascii()
    base_letters = unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode()
    return "^" * is_exponent_start + base_letters or character.encode("ascii", "backslashreplace").decode()
