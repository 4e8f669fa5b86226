"""A `Column` knows what kind of cells a table's column holds, and turns each cell into one number."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
import polars as pl

from deltaprop.checks import check_choice
from deltaprop.data.categories import has_padded_codes, list_categories
from deltaprop.data.cells import MAX_SHORT_COLUMN, ParsedCells, are_booleans, distinct_cells, parse_booleans
from deltaprop.data.dates import (
    DATE_TYPES,
    ParsedDates,
    find_zero_days,
    holds_few_dates,
    parse_dates,
    parse_dates_or_serials,
)
from deltaprop.data.many_texts import find_equal_texts
from deltaprop.data.number_columns import (
    are_plain_numbers,
    check_sizes,
    find_limits,
    has_leading_zeros,
    holds_few_numbers,
    infer_number_format,
    parse_numbers,
    read_plain_columns,
)
from deltaprop.data.spellings.number_text import CURRENCIES, NumberFormat
from deltaprop.data.spellings.time_text import HOURS_FIRST, TIME_FORMATS
from deltaprop.data.spellings.word_text import UNSEEN as UNSEEN
from deltaprop.data.spellings.word_text import CategoryFinder, clean_cell, read_boolean
from deltaprop.data.table import Table
from deltaprop.errors import DataError
from deltaprop.language import tr, translatable

KIND_NAMES = {
    "number": translatable("number"),
    "date": translatable("date"),
    "category": translatable("category"),
    "boolean": translatable("boolean"),
}


# A column is still numbers or dates if at most this share of its filled cells are something else.
MAX_ERROR_SHARE = 0.2
# A column with at most this many distinct numbers may hold codes. One with over twice as many doesn't.
MAX_CODES = 10
# Words among codes are codes themselves, and not mistakes, if they fill more than this share of the cells.
MIN_CODE_WORD_SHARE = 0.02
FIRST_VALUES = 100  # These show a fraction in most columns, which spares a look at the others.
# The numbers between these two may be dates, such as 20240131.
MIN_PACKED_DATE = 1900_01_00
MAX_PACKED_DATE = 2100_00_00
PACKED_PLACEHOLDERS = (0, 1_01_01, 9999_12_31)


@dataclass(frozen=True)
class Column:
    """These fields describe one column. A model file stores them under the same names.

    Attributes:
        name: The column's name in the training table.
        kind: One of `KIND_NAMES`.
        categories: The categories, in order. Numbers and booleans have them too, if they are classes.
        date_order: "dmy" or "mdy", if the training table had dates such as 31/01/2024.
        old_rules: Whether cells are read as they were by the release that wrote format version 1.
        decimal: The decimal mark, if the training table showed what both 4.500 and 4,500 mean.
        unit: The unit that the numbers shared, such as "kg".
        time_format: One of `TIME_FORMATS`, which says what a time such as 59:30 means.
        empty_days: The dates, such as 1900-01-01, that stood for no date in training, as days since 1970.
        words: For a boolean, the training table's own words for no and yes. Charts show them.
    """

    name: str
    kind: str
    categories: tuple[str, ...] = ()
    date_order: str | None = None
    old_rules: bool = False
    decimal: str | None = None
    unit: str = ""
    time_format: str = HOURS_FIRST
    empty_days: tuple[int, ...] = ()
    words: tuple[str, str] = field(default=("no", "yes"), compare=False)

    def __post_init__(self) -> None:
        # The fields may come from a model file, which may be damaged, and which has lists for tuples.
        texts = (self.name, self.unit, *self.categories)
        if self.kind not in KIND_NAMES or not all(isinstance(text, str) for text in texts):
            raise DataError(tr("{kind!r} is no kind of column.", kind=self.kind))
        object.__setattr__(self, "categories", tuple(self.categories))
        object.__setattr__(self, "empty_days", tuple(map(int, self.empty_days)))
        object.__setattr__(self, "old_rules", bool(self.old_rules))
        object.__setattr__(self, "decimal", self.decimal or None)
        no, yes = map(str, self.words)
        object.__setattr__(self, "words", (no, yes))
        check_choice(tr("order of dates"), self.date_order or "dmy", ("dmy", "mdy"))
        check_choice(tr("decimal mark"), self.decimal or ".", (".", ","))
        check_choice(tr("format of times"), self.time_format, TIME_FORMATS)

    @cached_property
    def finder(self) -> CategoryFinder:
        return CategoryFinder(self.categories, self.old_rules)

    @property
    def number_format(self) -> NumberFormat:
        return NumberFormat(self.decimal, self.unit, self.time_format, self.old_rules)

    @property
    def cell_name(self) -> str:
        """Returns what a message calls a cell that the column can read, such as "number in kg"."""
        kind = tr(KIND_NAMES[self.kind])
        return tr("{kind} in {unit}", kind=kind, unit=self.unit) if self.unit else kind

    @property
    def labels(self) -> np.ndarray:
        """Returns the categories as numbers or booleans if that loses nothing, and otherwise as text."""
        texts = [text.lower() for text in self.categories]
        booleans = {"true": True, "false": False}
        for convert in (int, float, booleans.__getitem__):
            with suppress(ValueError, KeyError):
                values = np.array([convert(text) for text in texts])
                # 007 comes back as 7, so it stays text. NumPy keeps very large integers as objects.
                round_trip = [str(value).lower().removesuffix(".0") for value in values]
                if round_trip == texts and values.dtype != object:
                    return values
        return np.array(self.categories)

    def read(self, table: Table, name: str) -> ParsedCells:
        """Turns each cell of the table's column `name` into a number.

        A boolean becomes 1 or 0, a date becomes days since 1970, and a category becomes its position.
        """
        if self.kind == "date":
            days, errors = parse_dates_or_serials(table, name, self.date_order, self.old_rules)
            if self.empty_days:
                days[np.isin(days, self.empty_days)] = np.nan
            return ParsedCells(days, errors)
        if self.kind == "category":
            return self._read_categories(table, name)
        values, errors = self._read_numbers(table, name)
        return ParsedCells(self._class_positions(values) if self.categories else values, errors)

    def _read_categories(self, table: Table, name: str) -> ParsedCells:
        """Finds each cell among the categories. A new category is an error, and has the value `UNSEEN`."""
        texts, inverse = distinct_cells(table, name)
        positions = np.full(len(texts), np.nan)
        if len(texts) > MAX_SHORT_COLUMN and not self.old_rules:
            positions = find_equal_texts(texts, self.categories)
        others = np.flatnonzero(np.isnan(positions))
        positions[others] = [self.finder.find(texts[other]) for other in others.tolist()]
        values = positions[inverse]
        return ParsedCells(values, values == UNSEEN)

    def _read_numbers(self, table: Table, name: str) -> ParsedCells:
        """Reads numbers or booleans. A column that held 1 and 0 in training may now hold yes and no."""
        if self.kind == "boolean":
            return parse_booleans(table, name)
        numbers = parse_numbers(table, name, self.number_format)
        if not numbers.errors.any():
            return numbers
        booleans = parse_booleans(table, name)
        return numbers if booleans.errors.any() else booleans

    def _class_positions(self, values: np.ndarray) -> np.ndarray:
        """Finds each value among the classes. A value that is no class gives `UNSEEN`, and NaN stays NaN."""
        classes = self._class_values
        # Only one class can match. Leaving out the last keeps the search from going past the end.
        nearest = np.searchsorted(classes[:-1], values)
        positions = np.where(classes[nearest] == values, nearest, UNSEEN)
        return np.where(np.isnan(values), np.nan, positions)

    @cached_property
    def _class_values(self) -> np.ndarray:
        """Returns the number that each class stands for. They are in rising order."""
        if self.kind == "boolean":
            return np.array(list(map(read_boolean, self.categories)), float)
        return pl.Series(self.categories).cast(pl.Float64, strict=False).to_numpy()


def parse_columns(table: Table, columns: Sequence[Column], names: list[str]) -> ParsedCells:
    """Reads the table's columns `names`, each as the `Column` beside it says. The results are matrices."""
    are_quantities = [column.kind == "number" and not column.categories for column in columns]
    are_stored = [
        is_quantity and name in table.number_columns
        for is_quantity, name in zip(are_quantities, names, strict=True)
    ]
    if all(are_stored):
        return check_sizes(table.stored_numbers(names))
    if all(are_quantities) and all(column.decimal != "," for column in columns):
        plain = read_plain_columns(table, names)
        if plain is not None:
            return check_sizes(plain)
    # Fortran's order keeps each column together in memory.
    values = np.empty((len(table), len(columns)), order="F")
    errors = np.empty((len(table), len(columns)), bool, order="F")
    if stored_names := list(compress(names, are_stored)):
        is_stored = np.array(are_stored)
        values[:, is_stored], errors[:, is_stored] = check_sizes(table.stored_numbers(stored_names))
    for index, (column, name) in enumerate(zip(columns, names, strict=True)):
        if not are_stored[index]:
            values[:, index], errors[:, index] = column.read(table, name)
    return ParsedCells(values, errors)


def as_classes(table: Table, column: Column) -> Column:
    """Gives a target column one class for each of its distinct values.

    Numbers and booleans keep their kind. So 1 and 1.0 are one class, and a word among them is no class.
    """
    if column.kind == "category":
        return column
    if column.unit and column.unit not in CURRENCIES:  # A label such as "5 stars" keeps its words.
        return _category_column(table, column.name)
    texts, inverse = distinct_cells(table, column.name)
    values, first_rows = np.unique(column.read(table, column.name).values, return_index=True)
    classes = []
    for value, row in zip(values.tolist(), first_rows, strict=True):
        if not np.isnan(value):
            text = clean_cell(texts[inverse[row]])
            keeps_spelling = column.kind == "boolean" or text.isdecimal()
            classes.append(text if keeps_spelling else repr(value).removesuffix(".0"))
    return replace(column, categories=tuple(classes))


def infer_column(table: Table, name: str, is_quantity: bool = False) -> Column:
    """Decides the kind of a table's column, by its stored type or else by its cells.

    If the user said that it `is_quantity`, leading zeros don't make codes of its numbers.
    """
    cells = table.column(name)
    if cells.dtype in DATE_TYPES:
        return _date_column(name, parse_dates(table, name))
    if cells.dtype == pl.Boolean:
        return Column(name, "boolean", words=("false", "true"))
    if cells.dtype in (pl.Categorical, pl.Enum):
        return _category_column(table, name)

    if not holds_few_numbers(table, name) and (column := _infer_numbers(table, name, is_quantity)):
        return column
    if are_booleans(table, name):
        return _boolean_column(table, name)
    if holds_few_dates(table, name):
        return _category_column(table, name)
    dates = parse_dates(table, name)
    return _date_column(name, dates) if _mostly_parsed(dates.days) else _category_column(table, name)


def _infer_numbers(table: Table, name: str, is_quantity: bool) -> Column | None:
    """Returns a column of numbers, or one of codes that look like numbers, or None if it is neither."""
    dtype = table.column(name).dtype
    number_format = infer_number_format(table, name)
    numbers = parse_numbers(table, name, number_format)
    # Codes and dates are whole numbers, so one fraction among plain numbers spares the tests below.
    if dtype == pl.String and are_plain_numbers(table, name) and _starts_with_fraction(numbers):
        return Column(name, "number", **number_format._asdict())
    values = _filled(numbers.values)
    # A numeric column without values holds nothing but infinities.
    if dtype.is_numeric() and not len(values):
        return Column(name, "number")
    are_numbers = _mostly_parsed(numbers) or _are_measurements(numbers)
    if not are_numbers or _are_packed_dates(values, table, name):
        return None
    if dtype == pl.String and _are_codes(table, name, numbers, number_format.unit, is_quantity):
        return _category_column(table, name)
    return Column(name, "number", **number_format._asdict())


def _starts_with_fraction(numbers: ParsedCells) -> bool:
    return any(value % 1 > 0 for value in numbers.values[:1].tolist()) and not numbers.errors.any()


def _filled(values: np.ndarray) -> np.ndarray:
    """Returns the values that aren't NaN. A long column is copied only if it must be."""
    is_empty = np.isnan(values)
    return values[~is_empty] if is_empty.any() else values


def _are_whole(values: np.ndarray) -> bool:
    return bool((values == np.floor(values)).all())


def _mostly_parsed(cells: ParsedCells) -> bool:
    """Tells whether the errors are few enough to be mistakes. Even a short column may have one."""
    parsed = np.count_nonzero(~np.isnan(cells.values))
    errors = np.count_nonzero(cells.errors)
    return bool(errors <= MAX_ERROR_SHARE * (parsed + errors) or (errors == 1 and parsed > 1))


def _are_measurements(numbers: ParsedCells) -> bool:
    """Tells whether most cells are varied numbers. The others may be many, such as "ND"."""
    values = _filled(numbers.values)
    return len(values) > int(numbers.errors.sum()) and len(np.unique(values)) > 2 * MAX_CODES


def _are_codes(table: Table, name: str, numbers: ParsedCells, unit: str, is_quantity: bool) -> bool:
    """Tells whether a column of text holds categories, though most of its cells can be read as numbers."""
    cells = table.column(name)
    is_limit = find_limits(table, name, unit)
    values = _filled(numbers.values[~is_limit] if is_limit.any() else numbers.values)
    if is_limit.any() and not len(values):
        return True  # These are groups, such as <=50K and >50K.
    are_whole = _are_whole(values[:FIRST_VALUES]) and _are_whole(values)
    # Beside a few whole numbers, >2 is a group. Beside measurements, it is a measurement too.
    is_word = numbers.errors | (is_limit & are_whole)
    if is_word.any() and _are_few_with_words(values, cells.filter(is_word), len(cells)):
        return True
    if is_quantity or not are_whole:
        return False
    # The first test is quick, and settles nearly every column.
    if not (has_leading_zeros(table, name) and has_padded_codes(distinct_cells(table, name))):
        return False
    distinct = np.unique(values)
    is_sweep = len(distinct) == len(values) and len(np.unique(np.diff(distinct))) == 1
    # As categories, 000, 005, 010 and so on would be useless, and so would a target with many values.
    stays_numbers = len(distinct) > 2 * MAX_CODES and (is_sweep or name in table.targets)
    return not stays_numbers


def _are_few_with_words(values: np.ndarray, words: pl.Series, rows: int) -> bool:
    """Tells whether there are only a few numbers, and words that keep coming, as in 0, 1, 2 and 3+."""
    words_repeat = len(words) > 2 * words.n_unique()
    words_are_common = len(words) > MIN_CODE_WORD_SHARE * rows
    return words_repeat and words_are_common and len(np.unique(values)) <= MAX_CODES


def _are_packed_dates(values: np.ndarray, table: Table, name: str) -> bool:
    """Tells whether every number is a date, such as 20240131, or a placeholder for one."""
    is_in_range = (values > MIN_PACKED_DATE) & (values < MAX_PACKED_DATE)
    could_be_dates = is_in_range.any() and np.isin(values[~is_in_range], PACKED_PLACEHOLDERS).all()
    return bool(could_be_dates) and not parse_dates(table, name).days.errors.any()


def _date_column(name: str, dates: ParsedDates) -> Column:
    return Column(name, "date", date_order=dates.order, empty_days=find_zero_days(dates.days.values))


def _boolean_column(table: Table, name: str) -> Column:
    words = {read_boolean(text): clean_cell(text) for text in reversed(distinct_cells(table, name).texts)}
    return Column(name, "boolean", words=(words.get(0, "no"), words.get(1, "yes")))


def _category_column(table: Table, name: str) -> Column:
    return Column(name, "category", list_categories(distinct_cells(table, name)))
