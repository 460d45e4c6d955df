"""`rcgvf init`."""

from importlib import import_module
from pathlib import Path


def init() -> None:
    source_directory = Path(next(iter(import_module("rcgvf_configs").__path__)))
    for source in sorted(source_directory.rglob("*.yaml")):
        destination = "config" / source.relative_to(source_directory)
        destination.parent.mkdir(parents=True, exist_ok=True)
        try:
            with destination.open("xb") as file:
                file.write(source.read_bytes())
            print(f"wrote {destination}")
        except FileExistsError:
            print(f"kept  {destination}")
