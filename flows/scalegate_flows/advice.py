"""The library's advice names commands. Someone who is in Prefect's UI has deployments instead."""

import re
import shlex

from scalegate import Report

# An argument in single quotes may hold a backtick.
COMMAND = re.compile(r"""`scalegate ((?:'[^']*'|"'"|[^`'])+)`""")
# For each command: its flow, the parameter that its argument goes to, and the options that are parameters too.
FLOWS = {
    "run": ("sweep", None, ("--reprocess",)),
    "fit": ("fit", None, ("--last", "--since")),
    "promote": ("promote", "version", ()),
    "release": ("release", "batch", ()),
    "withdraw": ("withdraw", "batch", ()),
    "accept": ("accept", "column", ("--segment", "--reason")),
}
ARTIFACTS = {"status": "the overview", "history": "the overview", "diff": "the diff artifact"}
PLACEHOLDERS = {"--reason TEXT": "and a reason"}


def reworded(text: str) -> str:
    """A command that no deployment can stand in for is left as it is.

    >>> reworded("Run `scalegate release 'a b.csv'`, or `scalegate init`.")
    'Run the scalegate-release deployment (batch: a b.csv), or `scalegate init`.'
    """

    def replace(command: re.Match[str]) -> str:
        if not (words := _in_the_ui(command[1])):
            return command[0]
        return words[0].upper() + words[1:] if text[: command.start()].endswith(". ") else words

    return COMMAND.sub(replace, text)


def reworded_report(report: Report) -> Report:
    findings = (each.model_copy(update={"message": reworded(each.message)}) for each in report.findings)
    return report.model_copy(update={"findings": tuple(findings)})


def _in_the_ui(command: str) -> str | None:
    try:
        verb, *words = shlex.split(command)
    except ValueError:
        return None
    if verb not in FLOWS:
        return ARTIFACTS.get(verb)
    flow, argument, options = FLOWS[verb]
    values = [f"{argument}: {words.pop(0)}"] if argument and words else []
    if len(words) % 2 or not set(words[::2]) <= set(options):
        return None
    for option, value in zip(words[::2], words[1::2], strict=True):
        values.append(PLACEHOLDERS.get(f"{option} {value}", f"{option.removeprefix('--')}: {value}"))
    return f"the scalegate-{flow} deployment" + (f" ({', '.join(values)})" if values else "")
