"""attrs fields with strict converters. cattr, which ML-Agents uses, converts "false" to True."""

import re
from collections.abc import Collection, Iterable
from enum import Enum
from typing import Any

import attr

from mlagents_rcgvf.errors import find_closest_match


class InvalidValueError(ValueError):
    """A setting is invalid. The config walker prefixes the message with the key's path.

    A converter's message omits the key: "must be even". A cross-field check in
    `__attrs_post_init__` starts its message with the key: "memory_size must be even".
    """


def define_int(default: int, minimum: int, maximum: int) -> Any:
    return attr.ib(default, converter=lambda value: _parse_number(value, int, minimum, maximum))


def define_float(default: float, minimum: float, maximum: float) -> Any:
    return attr.ib(default, converter=lambda value: _parse_number(value, float, minimum, maximum))


def define_optional_float(minimum: float, maximum: float) -> Any:
    def parse_float(value: Any) -> float | None:
        return None if value is None else _parse_number(value, float, minimum, maximum)

    return attr.ib(None, converter=parse_float)


def define_choice(default: Any, choices: Iterable[Any]) -> Any:
    choices_by_name = {_get_choice_name(choice): choice for choice in choices}

    def parse_choice(value: Any) -> Any:
        if _get_choice_name(value) not in choices_by_name:
            raise InvalidValueError(describe_invalid_choice(value, choices_by_name))
        return choices_by_name[_get_choice_name(value)]

    return attr.ib(default, converter=parse_choice)


def define_bool(default: bool) -> Any:
    return define_choice(default, (True, False))


def define_name_list() -> Any:
    return attr.ib(factory=list, converter=_parse_name_list)


def define_axis_pair() -> Any:
    return attr.ib(factory=list, converter=_parse_axis_pair)


def describe_invalid_choice(value: Any, choices: Collection[str]) -> str:
    *others, last = choices
    expected = f"{', '.join(others)} or {last}" if others else last
    if value is None:
        return f"is empty. It must be {expected}."
    suggestion = find_closest_match(value, choices)
    return f"must be {expected}, not {value!r}. Did you mean '{suggestion}'?"


def _get_choice_name(choice: Any) -> str:
    return str(choice.value if isinstance(choice, Enum) else choice).lower()


def _parse_name_list(value: Any) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise InvalidValueError(f"must be a list of names, such as [Camera], not {value!r}.")
    return list(value)


def _parse_axis_pair(value: Any) -> list[str]:
    is_pair = isinstance(value, list) and len(value) in (0, 2)
    if not is_pair or not all(re.fullmatch(r".*:[0-9]{1,9}", str(item)) for item in value):
        raise InvalidValueError(
            "must be two values of vector sensors, each written as SENSOR:INDEX, such as "
            f"[VectorSensor_size8:0, VectorSensor_size8:2], not {value!r}."
        )
    return list(map(str, value))


def _parse_number(value: Any, number_type: type, minimum: float, maximum: float) -> Any:
    noun = "an integer" if number_type is int else "a number"
    expected = f"must be {noun} from {minimum:g} to {maximum:g}"
    try:
        number = float(str(value))  # YAML 1.1 parses 3e-4 as a string. str() also rejects a bool.
    except ValueError:
        raise InvalidValueError(f"{expected}, not {value!r}.") from None
    if not minimum <= number <= maximum or number != number_type(number):
        clamped = number_type(min(maximum, max(minimum, number)))
        raise InvalidValueError(f"{expected}, not {value}. The nearest valid value is {clamped:g}.")
    return number_type(number)
