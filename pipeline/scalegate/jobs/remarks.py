"""What a fit tells its user about the data and about what it learned."""

from collections.abc import Iterator, Mapping, Sequence

from scalegate.artifact import Parameters
from scalegate.config import Settings
from scalegate.drift.baseline import Baseline
from scalegate.drift.judge import Judge
from scalegate.report import Figures, Finding
from scalegate.split import Splitter
from scalegate.summaries.profile import Profile
from scalegate.wording import counted, listed, percent


def about_rows(
    training: Profile, held_out: Profile, baseline: Baseline, settings: Settings, splitter: Splitter
) -> tuple[list[Finding], dict[str, Figures]]:
    """Freak training values, and how the held-out rows already differ, with their figures."""
    judge = Judge(baseline, settings.drift, settings.time)
    remarks = judge.freaks(training)
    share, asked = held_out.rows / (held_out.rows + training.rows), settings.split.test + settings.split.validation
    if splitter.by in ("time", "group") and share > asked + 0.25 and training.rows + held_out.rows >= 20:
        message = (
            f"{percent(share)} of the rows were held out, not {percent(asked)}, since so many share one "
            f"{splitter.column}. Choose another split.by"
        )
        remarks.append(Finding(check="schema", kind="split", severity="warn", message=message))
    if held_out.rows:
        findings, figures = judge.held_out(held_out)
        return remarks + [finding for finding in findings if finding.column != splitter.column], figures
    if splitter.by != "none" and settings.split.test:
        message = f"no row could be held out: the split puts all {counted(training.rows, 'row')} on one side"
        remarks.append(Finding(check="schema", kind="split", severity="info", message=message))
    return remarks, {}


def about_parameters(parameters: Mapping[str, Parameters], keys: Sequence[str]) -> Iterator[Finding]:
    """One finding for each kind of special case, naming its columns."""
    cases = (
        {("key", "taken for a key, and not scaled; naming it under scaling.columns scales it"): list(keys)}
        if keys
        else {}
    )
    for name, own in parameters.items():
        if own.fences.ends is None and own.fences.action != "none":
            case = "no_fences", "the IQR is zero, so there are no usable fences and nothing is flagged"
            cases.setdefault(case, []).append(name)
        if own.scaler.note:
            cases.setdefault(("constant" if own.stats.is_constant else "fallback", own.scaler.note), []).append(name)
    for (kind, text), names in cases.items():
        column = names[0] if len(names) == 1 else None
        yield Finding(check="outliers", kind=kind, column=column, severity="info", message=f"{listed(names)}: {text}")
