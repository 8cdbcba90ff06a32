"""Refusing a single-valued option that is given twice, where Click would use its last value."""

from collections import Counter
from typing import Any

from typer.core import TyperGroup, TyperOption


class SingleValueGroup(TyperGroup):
    """The root command. It checks the options of every command below it."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        resolved = super().resolve_command(ctx, args)
        _reject_repeated_options(ctx, *resolved)
        return resolved


def _reject_repeated_options(parent: Any, name: str | None, command: Any, args: list[str]) -> None:
    context = command.context_class(command, info_name=name, parent=parent)
    if isinstance(command, TyperGroup):
        if args and (subcommand := command.get_command(context, args[0])):
            _reject_repeated_options(context, args[0], subcommand, args[1:])
        return
    _, _, occurrences = command.make_parser(context).parse_args(list(args))
    for option, count in Counter(occurrences).items():
        if (
            count > 1
            and isinstance(option, TyperOption)
            and not (option.multiple or option.is_flag)
        ):
            context.fail(f"{option.opts[0]} takes one value, but was given {count} times.")
