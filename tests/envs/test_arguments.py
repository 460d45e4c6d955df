import pytest

from rcgvf_envs.arguments import parse_arguments
from rcgvf_envs.batched import EnvError
from rcgvf_envs.catalog import BUILTINS, make


def test_values_are_read_as_yaml():
    words = ["size=8", "g=9.81", "slippery=false", "goal=[1, 2]", "mission=a=b", "limit=null"]
    assert parse_arguments(words) == {
        "size": 8,
        "g": 9.81,
        "slippery": False,
        "goal": [1, 2],
        "mission": "a=b",
        "limit": None,
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["size"], "key=value, not 'size'"),
        (["--size=8"], "key=value, not '--size=8'"),
        (["size=8", "size=9"], "'size' twice"),
        (["goal=[1,"], "not valid YAML"),
        (["day=2024-13-01"], "not valid YAML"),
    ],
)
def test_malformed_words_are_refused(words, message):
    with pytest.raises(EnvError, match=message):
        parse_arguments(words)


@pytest.mark.parametrize("name", BUILTINS)
def test_built_in_environments_refuse_unknown_keys(name):
    with pytest.raises(EnvError, match="unknown key 'horizn'"):
        make(f"builtin:{name}", 1, 0, ["horizn=5"])
