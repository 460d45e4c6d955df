from pathlib import Path

from setuptools import find_packages, setup

ENVS = ["rcgvf_envs", *(f"rcgvf_envs.{name}" for name in find_packages("envs"))]

setup(
    name="mlagents-rcgvf",
    version="0.1.0",
    description="Exploration by random curiosity with general value functions for Unity ML-Agents",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.10.1",
    packages=[*find_packages(include=["mlagents_rcgvf*"]), *ENVS, "rcgvf_configs"],
    package_dir={"rcgvf_envs": "envs", "rcgvf_configs": "config"},
    package_data={"rcgvf_configs": ["*.yaml", "*/*.yaml"], "mlagents_rcgvf": ["cli/report/*.html"]},
    install_requires=[
        "mlagents>=1.1.0",
        "setuptools<80.9",  # mlagents 1.1.0 imports pkg_resources: 80.9 warns of it, 82 lacks it.
        "numba>=0.58",
        "gymnasium>=1.0",
        "filelock>=3.32",  # Older ones may leave a run's lock open in its forked workers.
        "google-crc32c",
        "jinja2",
        "matplotlib>=3.7",
        "onnxruntime>=1.16",
        "packaging",
        "pillow",
        "psutil",
        "scipy>=1.10",
        "tabulate[widechars]",
        "tqdm",
    ],
    extras_require={
        "minigrid": ["minigrid>=3.0"],
        "vizdoom": ["vizdoom>=1.3"],
        "ray": ["ray>=2.30"],
        "dev": [
            "hypothesis",
            "mypy",
            "pytest",
            "pytest-xdist",
            "ray>=2.30",
            "ruff",
            "types-PyYAML",
            "types-tabulate",
        ],
    },
    entry_points={
        "console_scripts": ["rcgvf = mlagents_rcgvf.cli.main:main"],
        "mlagents.trainer_type": ["rcgvf = mlagents_rcgvf.plugin:register"],
    },
)
