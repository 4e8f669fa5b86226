"""This module makes up the random texts that the training pictures show."""

import string

LOWER_CASE = "adehinrt"  # These look like no digit and no capital.
SIGNS = "#$%&+=*?@:<>"
SCRIBBLE = "~"
CHINESE = (
    "的是不了在人有我他这中大来上国个到说们为子和你地出道也时年得就那要下以生会"
    "自着去之过家学对可里后小么心多天而能好都然没月元号三四五六八九百万"
)
NUMBER_FORMATS = ["#{}", "{}#", "${}", "{}=", "{}-", "{}.-", "{}/{}", "{}:{}", "{}+{}", "#{}#", "{}~", "{}%"]

SINGLE_CHARACTER_CHANCE = 0.22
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


def random_word(random, letters, max_length=7):
    """Returns from one to `max_length` of these letters."""
    length = random.integers(1, max_length + 1)
    return "".join(random.choice(list(letters), length))


def random_text(random):
    """Returns the text of a training picture: mostly numbers, often capitals, and seldom other writing."""
    kind = random.random()
    group_count = random.choice([1, 1, 2, 3])
    if random.random() < SINGLE_CHARACTER_CHANCE:
        return _single_character(random, kind)
    if kind < 0.62:
        groups = [random_number(random) for _ in range(group_count)]
        if random.random() < FORMATTED_NUMBER_CHANCE:
            groups[0] = random.choice(NUMBER_FORMATS).format(groups[0], random_number(random, mark_chance=0))
    elif kind <= 0.87:
        groups = [_word_with_mark(random, string.ascii_uppercase) for _ in range(group_count)]
    elif kind < 0.93:
        letters_and_digits = string.ascii_uppercase + string.digits * 2
        groups = [_word_with_mark(random, letters_and_digits) for _ in range(group_count)]
    elif kind < 0.975:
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
    """Returns a word that sometimes ends in a punctuation mark."""
    word = random_word(random, letters)
    return word + random.choice(["", ".", ",", "-"], p=[0.88, 0.04, 0.04, 0.04])
