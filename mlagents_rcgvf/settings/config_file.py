"""Reads a config file. It imports neither torch nor a trainer, so commands start quickly."""

import sys
from pathlib import Path
from typing import Any

import yaml
from mlagents_envs.logging_util import get_logger

from mlagents_rcgvf.errors import UserError

logger = get_logger(__name__)

Config = dict[str, Any]
NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()  # Common in text copied from a web page.


def read_config(path: Path) -> Config:
    config = read_yaml_mapping(path)
    if has_legacy_format(config):
        output_path = path.with_stem(f"{path.stem}_upgraded")
        raise UserError(
            f"{path} has the format of ML-Agents 0.16 and earlier. Convert it with: "
            f'{sys.executable} -m mlagents_rcgvf.cli.upgrade_config "{path}" "{output_path}"'
        )
    return config


def has_legacy_format(config: Config) -> bool:
    """The legacy format has `default` and the behaviors at the top level, and a `trainer` key."""
    if config.keys() & {"behaviors", "default_settings"}:
        return False
    return any(isinstance(block, dict) and "trainer" in block for block in config.values())


def read_yaml_mapping(path: Path) -> Config:
    try:
        data = path.read_bytes()  # With bytes, PyYAML reads the BOM and ignores the locale.
        config = yaml.safe_load(data)
    except OSError as error:
        raise UserError(f"Could not read {path.absolute()}: {error.strerror}.") from None
    except yaml.reader.ReaderError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (yaml.YAMLError, ValueError) as error:  # A date such as 2024-13-01 is a ValueError.
        raise UserError(f"{path} is not valid YAML: {_describe_error(error, data)}") from None
    if not isinstance(config, dict):
        problem = "empty" if config is None else "not a trainer file"
        raise UserError(f"{path} is {problem}: it needs 'behaviors:' or 'default_settings:'.")
    _warn_about_duplicate_keys(yaml.compose(data, yaml.SafeLoader), path)
    return config


def check_mapping(value: Any, path: str) -> Config:
    """Return `value` if it is a mapping. `path` is its dotted path in the config."""
    if value is None:
        raise UserError(f"{path} is empty. Indent its settings under it, or delete it.")
    if not isinstance(value, dict):
        raise UserError(f"{path} must hold indented 'key: value' lines, not {value!r}.")
    return value


def _describe_error(error: Exception, data: bytes) -> str:
    description = str(error)
    if isinstance(error, yaml.MarkedYAMLError) and (mark := error.problem_mark):
        context = error.context_mark
        start = f", {error.context} from line {context.line + 1}" if context else ""
        description = f"{error.problem} at line {mark.line + 1}, column {mark.column + 1}{start}"
    for number, line in enumerate(data.splitlines(), 1):
        if NO_BREAK_SPACE in line.partition(b"#")[0]:
            return f"{description}. Line {number} has a no-break space: type a space in its place."
    return f"{description}."


def _warn_about_duplicate_keys(root: yaml.Node | None, path: Path) -> None:
    """PyYAML keeps the last value without notice. ML-Agents accepts this, so it is no error."""
    pending, visited = [root], set()
    while pending:
        node = pending.pop()
        if node in visited or not isinstance(node, yaml.MappingNode):
            continue
        visited.add(node)  # An alias refers to the node of its anchor.
        lines: dict[str, int] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if key.value in lines and key.value != "<<":
                logger.warning(
                    f"{path} has '{key.value}' twice in one block, so line {line} replaces all of "
                    f"the entry at line {lines[key.value]}. Merge the two."
                )
            lines[key.value] = line
            pending += value.value if isinstance(value, yaml.SequenceNode) else [value]
