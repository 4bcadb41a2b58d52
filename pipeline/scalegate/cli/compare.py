"""The command that ranks scalers for a model."""

COMMANDS = ()
