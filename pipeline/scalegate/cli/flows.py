"""The commands that run under Prefect."""

COMMANDS = ()
