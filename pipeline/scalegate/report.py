"""A verdict as users get it: one that can also show itself as a page, or raise."""

from scalegate.core.finding import Finding
from scalegate.core.verdict import Verdict
from scalegate.errors import BatchRejected


class Report(Verdict):
    @property
    def input_drift(self) -> list[Finding]:
        """The drift that warns or fails, other than the target's."""
        return [each for each in self.problems if each.check == "drift" and "target" not in each.details]

    @property
    def target_drift(self) -> list[Finding]:
        """The drift of `encode.target` that warns or fails."""
        return [each for each in self.problems if "target" in each.details]

    def raise_for_status(self, strict: bool = False) -> None:
        """Raise `BatchRejected` if the data failed or, when strict, warned."""
        __tracebackhide__ = True  # pytest then shows the caller's line
        if self.fails(strict):
            raise BatchRejected(self)

    def to_html(self) -> str:
        """One self-contained page: the verdict, and each column against its training distribution."""
        from scalegate.render import html

        return html.batch_page([self])

    def _repr_html_(self) -> str:
        from scalegate.render import html

        return html.report_summary(self)
