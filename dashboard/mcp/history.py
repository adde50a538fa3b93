"""Changes from the history that `open` keeps. Nothing is watched or recorded here."""

from dashboard.cluster.credentials import Target
from dashboard.mcp import answers
from dashboard.mcp.answers import Answer, Change, Data
from dashboard.resources.objects import format_time
from dashboard.resources.refs import Ref
from dashboard.resources.shell import Kubectl
from dashboard.resources.wording import counted
from dashboard.services.changes import recorded
from dashboard.services.changes.query import ChangeQuery
from dashboard.services.changes.summary import ChangeSummary

_CHANGES, _BROKEN = 10, 5


async def changes(target: Target, query: ChangeQuery) -> Answer:
    page, until = await recorded.of_open(target, query, _CHANGES)
    more = " There are older ones; narrow the question to see them." if page.next else ""
    return Answer(
        result="changes" if page.changes else "none",
        summary=f"{counted(len(page.changes), 'change')}.{more}",
        data=Data(
            changes=[_change(each, target.kubectl) for each in page.changes],
            not_checked=[f"what happened after {format_time(until)}, the last step that open recorded"],
        ),
    )


def _change(summary: ChangeSummary, kubectl: Kubectl) -> Change:
    lead, claims = summary.lead, summary.claims
    release = summary.release.name if summary.release else ""
    origin = release, claims.revision and f"revision {claims.revision}", claims.commit
    return Change(
        time=format_time(summary.time),
        verdict=summary.verdict,
        by=answers.text(", ".join(summary.people or summary.managers)),
        source=answers.text(", ".join(filter(None, origin))),
        lead=answers.entry(
            Ref("", lead.kind, *lead.ref.key), lead.verdict or "", lead.what, lead.cause, (), kubectl
        ),
        other_objects=len(summary.objects) - 1,
        broke=answers.texts((f"{each.kind} {each.ref.key}" for each in summary.followed), _BROKEN),
    )
