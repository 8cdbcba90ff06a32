import pytest
from typer.core import TyperOption
from typer.main import get_command
from typer.testing import CliRunner

from sitekg.cli import app

ROOT_COMMAND = get_command(app)


def iter_single_valued_options(command, path=()):
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from iter_single_valued_options(subcommand, (*path, name))
    for option in command.params:
        if isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
            yield path, option.opts[0]


def test_every_single_valued_option_given_twice_is_refused(capsys):
    cases = list(iter_single_valued_options(ROOT_COMMAND))
    assert (("import", "opensiterec"), "--city") in cases
    for path, option in cases:
        with pytest.raises(SystemExit) as exit_info:
            ROOT_COMMAND.main([*path, option, "1", f"{option}=2"])
        assert exit_info.value.code == 2
        assert f"{option} takes one value, but was given 2 times" in capsys.readouterr().err


def test_repeatable_option_and_flag_given_twice_are_accepted():
    arguments = ["--where", "a > 1", "--where", "b > 1", "--best-spot", "--best-spot", "--help"]
    assert CliRunner().invoke(app, ["recommend", *arguments]).exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("add stores a.csv --city a --column lat=Y --column LAT=X", "two headers"),
        ("train --city a --set seed=1 --set seed=2", "two values"),
    ],
)
def test_assignment_of_two_values_to_one_name_is_refused(arguments, message, tmp_path):
    result = CliRunner().invoke(app, [*arguments.split(), "--store", str(tmp_path)])
    assert (result.exit_code, message in result.output) == (2, True)
