"""These functions keep a column of very many different texts quick, such as one with a name for each row.

The rules in `word_text` take microseconds for each text. Most texts are ordinary, which means that those
rules only change their letter case. Polars handles these, and leaves the others to the rules.
"""

from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np
import polars as pl

from deltaprop.data.spellings.word_text import (
    BLANKS,
    MAX_CODE_LENGTH,
    WITH_ZERO_FRACTION,
    clean_cell,
    word_key,
)

# These are the visible characters of ASCII, the Western letters with accents, and the Chinese characters.
_WORD = "[!-~À-Þà-ÿ\u4e00-\u9fff]+"
_WORDS = f"^{_WORD}( {_WORD})*$"
_DOUBLE_LETTER = "|".join(2 * letter for letter in ascii_lowercase)  # A genotype such as AaBb starts so.
_HAS_OWN_RULE = f"^({_DOUBLE_LETTER})|^{WITH_ZERO_FRACTION.pattern}$"


def find_lone_words(texts: list[str]) -> pl.DataFrame:
    """Returns the columns "text", "key" and "is_lone", with a row for each of these distinct texts.

    A text is lone if it is ordinary, and no other text is a spelling of the same word.
    """
    text = pl.col("text")
    key = pl.col("key")
    is_long_word = text.str.contains(_WORDS) & (text.str.len_chars() > MAX_CODE_LENGTH)
    is_ordinary = is_long_word & ~key.is_in(BLANKS) & ~key.str.contains(_HAS_OWN_RULE)
    words = (
        pl.LazyFrame({"text": texts}, {"text": pl.String})
        .with_columns(key=text.str.to_lowercase())
        .with_columns(is_lone=is_ordinary)
        .collect(engine="streaming")
    )
    unusual = (~words["is_lone"]).arg_true()
    keys = words["key"].scatter(unusual, [word_key(clean_cell(texts[position])) for position in unusual])
    words = words.with_columns(keys)
    if keys.n_unique() == len(keys):  # Counting the keys is much quicker than marking the repeated ones.
        return words
    return words.with_columns(pl.col("is_lone") & keys.is_unique())


def find_equal_texts(texts: list[str], categories: Sequence[str]) -> np.ndarray:
    """Returns for each text the position of the category that is spelt exactly like it, or else NaN."""
    wanted = pl.DataFrame({"text": texts}, {"text": pl.String})
    known = pl.DataFrame({"text": categories}, {"text": pl.String}).with_row_index("position")
    found = wanted.with_row_index("row").join(known, "text")
    positions = np.full(len(texts), np.nan)
    positions[found["row"].to_numpy()] = found["position"].to_numpy()
    return positions
