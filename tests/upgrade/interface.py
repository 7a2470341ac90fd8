"""The commands, options and settings of whichever studpred is on the path. As a script, it prints them as JSON."""

import json

import typer

from studpred.cli import app
from studpred.settings import Settings


def list_options(command, name="studpred"):
    yield name
    options = (option for parameter in command.params for option in parameter.opts)
    yield from (f"{name} {option}" for option in options if option.startswith("-"))
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from list_options(subcommand, f"{name} {word}")


def describe():
    return {
        "options": list(list_options(typer.main.get_command(app))),
        "settings": Settings().model_dump(mode="json"),
    }


if __name__ == "__main__":
    print(json.dumps(describe()))
