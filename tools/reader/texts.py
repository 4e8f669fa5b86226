"""This module makes up the random texts that the training pictures show."""

import string

import numpy as np

LOWER_CASE = "adehnrt"  # These look like no digit and no capital.
SIGNS = "#$%&+*?@<>"
SCRIBBLE = "~"
# Words have many vowels, and few of the letters at the end of this list.
CAPITALS_OF_WORDS = string.ascii_uppercase + "EEEAAIIOUNRLSTM"
CHINESE = (
    "的是不了在人有我他这中大来上国个到说们为子和你地出道也时年得就那要下以生会"
    "自着去之过家学对可里后小么心多天而能好都然没月元号三四五六八九百万"
)
NUMBER_FORMATS = ["#{}", "{}#", "${}", "{}=", "{}={}", "{}-", "{}/{}", "{}:{}", "{}+{}", "#{}#", "{}~", "{}%"]
AMOUNT_ENDINGS = {"": 0.5, ".": 0.15, ".-": 0.17, "-": 0.06, "=": 0.08, ".=": 0.02, ",-": 0.02}
TIME_FORMATS = ["{hour}:{minute:02}", "{hour:02}:{minute:02}", "{day}/{month}", "{day:02}/{month:02}/{year}"]
TIME_FORMATS += ["{year}/{month}/{day}", "{year}-{month:02}-{day:02}", "{day}.{month}.{year}"]

SINGLE_CHARACTER_CHANCE = 0.12
ROUND_NUMBER_CHANCE = 0.15
FORMATTED_NUMBER_CHANCE = 0.12


def random_number(random, mark_chance=0.4):
    """Returns a number that may have a minus sign before it, and a mark inside it."""
    length = random.choice([1, 2, 3, 4, 5, 6, 8], p=[0.1, 0.2, 0.25, 0.2, 0.12, 0.08, 0.05])
    digits = random.choice(list(string.digits), length)
    if random.random() < ROUND_NUMBER_CHANCE:
        zeros = random.integers(1, 4)
        digits[-zeros:] = "0"
    text = "".join(digits)
    if len(text) > 1 and random.random() < mark_chance:
        position = random.integers(1, len(text))
        mark = random.choice([".", ".", ",", ".", ",", ".", "-"])
        text = text[:position] + mark + text[position:]
    if random.random() < 0.6 * mark_chance:
        text = "-" + text
    return text


def random_amount(random):
    """Returns a sum of money, with a point before the thousands and a stroke to close it."""
    digits = random_number(random, mark_chance=0)
    if len(digits) > 3 and random.random() < 0.7:
        digits = digits[:-3] + random.choice([".", ".", ".", ","]) + digits[-3:]
    return digits + draw_key(random, AMOUNT_ENDINGS)


def random_time(random):
    """Returns a time of day or a date."""
    hour, minute, day, month, year = random.integers([0, 0, 1, 1, 1950], [24, 60, 32, 13, 2050])
    year %= random.choice([100, 10_000])
    return random.choice(TIME_FORMATS).format(hour=hour, minute=minute, day=day, month=month, year=year)


def draw_key(random, chances):
    """Returns one of the keys, with the chance that it has in the dictionary."""
    bounds = np.cumsum(list(chances.values()))
    return list(chances)[bounds.searchsorted(random.random() * bounds[-1])]


def random_word(random, letters, max_length=7):
    """Returns from one to `max_length` of these letters."""
    length = random.integers(1, max_length + 1)
    return "".join(random.choice(list(letters), length))


def random_text(random):
    """Returns the text of a training picture: mostly numbers, often capitals, and seldom other writing."""
    kind = random.random()
    group_count = random.choice([1, 1, 1, 2, 2, 3])
    if random.random() < SINGLE_CHARACTER_CHANCE:
        return _single_character(random, kind)
    if kind < 0.17:
        groups = [random_amount(random)]
    elif kind < 0.22:
        groups = [random_time(random)]
    elif kind < 0.56:
        groups = [random_number(random, mark_chance=0.3) for _ in range(group_count)]
        if random.random() < FORMATTED_NUMBER_CHANCE:
            groups[0] = random.choice(NUMBER_FORMATS).format(groups[0], random_number(random, mark_chance=0))
    elif kind <= 0.91:
        groups = [_word_with_mark(random, CAPITALS_OF_WORDS) for _ in range(group_count)]
    elif kind < 0.95:
        letters_and_digits = string.ascii_uppercase + string.digits * 2
        groups = [_word_with_mark(random, letters_and_digits) for _ in range(group_count)]
    elif kind < 0.982:
        groups = [random_word(random, LOWER_CASE * 3 + SCRIBBLE, max_length=5) for _ in range(group_count)]
    else:
        groups = [random_word(random, CHINESE, max_length=5) for _ in range(group_count)]
    return " ".join(groups)


def _single_character(random, kind):
    some_chinese = CHINESE[:: random.integers(5, 11)]
    if kind < 0.5:
        characters = string.digits
    elif kind < 0.88:
        characters = string.ascii_uppercase
    else:
        characters = LOWER_CASE + SIGNS + SCRIBBLE * 25 + some_chinese
    return random_word(random, characters, max_length=1)


def _word_with_mark(random, letters):
    """Returns a word that sometimes has a hyphen, or ends in a punctuation mark."""
    word = random_word(random, letters, max_length=9)
    if random.random() < 0.04:
        return f"{word[:4]}-{random_word(random, letters, max_length=4)}"
    return word + draw_key(random, {"": 0.91, ".": 0.03, ",": 0.02, "-": 0.01, ":": 0.03})
