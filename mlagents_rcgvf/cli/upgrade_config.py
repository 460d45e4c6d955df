"""Converts a config of ML-Agents 0.16 or earlier to the current format.

It wraps `mlagents.trainers.upgrade_config`, which in 1.1.0 raises KeyError because it registers no
trainer types, and which discards the `default` block.
"""

import argparse
from pathlib import Path

import cattr
import yaml
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.settings import TrainerSettings
from mlagents.trainers.upgrade_config import convert_behaviors, remove_nones

from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.settings.config_file import Config, has_legacy_format, read_yaml_mapping

RENAMED_KEYS = {"trainer", "use_recurrent", "sequence_length", "memory_size"}


def upgrade_config(input_path: Path, output_path: Path) -> None:
    legacy = read_yaml_mapping(input_path)
    if not has_legacy_format(legacy):
        raise UserError(f"{input_path} does not have the format of ML-Agents 0.16 or earlier.")
    try:
        config = _convert(legacy)
    except Exception as error:  # The converter validates nothing, so any exception is possible.
        raise UserError(f"Could not convert {input_path}: {error!r}") from None
    try:
        with output_path.open("x", encoding="utf-8") as file:
            yaml.safe_dump(config, file, sort_keys=False, allow_unicode=True)
    except OSError as error:
        raise UserError(f"Could not create {output_path}: {error.strerror}.") from None
    print(f"Wrote {output_path}")


def _convert(legacy: Config) -> Config:
    blocks = {name: block or {} for name, block in legacy.items()}
    blocks["default"] = {"use_recurrent": False, **blocks.get("default", {})}
    if "trainer" in blocks["default"]:
        blocks["default_settings"] = {}  # Converted like a behavior that overrides nothing.
    TrainerSettings.default_override = None
    behaviors = remove_nones(cattr.unstructure(convert_behaviors(blocks)))
    converted_keys = set(RENAMED_KEYS)
    for trainer in behaviors.values():
        converted_keys.update(trainer, trainer["hyperparameters"], trainer["network_settings"])
    if dropped_keys := {key for block in blocks.values() for key in block} - converted_keys:
        print(f"These keys have no equivalent, and were dropped: {', '.join(sorted(dropped_keys))}")
    return {"default_settings": behaviors.pop("default_settings", None), "behaviors": behaviors}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("input_path", type=Path)
    parser.add_argument("output_path", type=Path)
    arguments = parser.parse_args()
    register_trainer_plugins()  # This also installs the hook that prints a UserError as one line.
    upgrade_config(arguments.input_path, arguments.output_path)


if __name__ == "__main__":
    main()
