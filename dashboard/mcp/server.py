"""The tools. Invariant: none writes to the cluster or runs a command. Their only writes are dry runs."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Annotated, Literal

from django.db import DatabaseError
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from dashboard import __version__
from dashboard.cluster.credentials import Target
from dashboard.cluster.errors import ApiError, NoCredentials
from dashboard.judge.model import Verdict
from dashboard.judge.predictions import summary
from dashboard.judge.predictions.images import UNASKED
from dashboard.mcp import answers, history
from dashboard.mcp.answers import Answer
from dashboard.resources.objects import DNS_LABEL
from dashboard.resources.refs import Ref
from dashboard.resources.wording import counted
from dashboard.services.changes.query import ChangeQuery
from dashboard.services.errors import Refusal
from dashboard.standalone import exits, explaining, following, inputs, problems
from dashboard.standalone.exits import Exit
from dashboard.standalone.explaining import NotFound
from dashboard.standalone.inputs import BadInput
from dashboard.standalone.outcomes import Outcome, tally
from dashboard.standalone.plan import planning
from dashboard.standalone.setup import Setup
from dashboard.standalone.targets import Manifest, Request

_INSTRUCTIONS = (
    "Checks changes to a Kubernetes cluster, and never makes one. Call plan before you apply and wait after. "
    f"When something is wrong, call problems, explain or changes. {answers.NOTICE}"
)
_RESULTS = {
    Exit.PASSED: "passed",
    Exit.FAILED: "failed",
    Exit.TIMED_OUT: "timed_out",
    Exit.NOT_THIS_CHANGE: "not_this_change",
}

Namespace = Annotated[str, Field(description="By default that of the kubeconfig's context")]
Names = Annotated[list[str], Field(description="Each as KIND/NAME, such as deployment/web", max_length=100)]
Manifests = Annotated[str, Field(description="YAML or JSON, such as what kustomize or helm template prints")]
Files = Annotated[list[str], Field(description="Paths of manifests, or of their directory", max_length=100)]


def build(target: Target, setup: Setup) -> MCPServer:
    server: MCPServer = MCPServer(
        "greetings-dashboard", instructions=_INSTRUCTIONS, version=__version__, log_level=None
    )
    tools, read_only = _Tools(target, setup), ToolAnnotations(read_only_hint=True, idempotent_hint=True)
    each: Callable[..., object]
    for each in (tools.problems, tools.explain, tools.plan, tools.wait, tools.changes):
        server.add_tool(each, annotations=read_only)
    return server


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except (BadInput, NotFound, ApiError, NoCredentials, Refusal, DatabaseError) as error:
        said = error.message if isinstance(error, Refusal) else str(error)
        raise ToolError(f"There is no answer. The reason, as data: {answers.text(said)!r}") from None


class _Silent:
    def begin(self) -> None: ...
    def update(self, outcomes: dict[Ref, Outcome]) -> None: ...
    def notice(self, sentence: str) -> None: ...


class _Tools:
    """A method's docstring is the tool's description."""

    def __init__(self, target: Target, setup: Setup) -> None:
        self._target, self._setup, self._kubectl = target, setup, target.kubectl

    async def problems(self, namespace: Namespace = "", all_namespaces: bool = False) -> Answer:
        """What fails or needs action now, with one object for each root cause.

        The result is `problems` or `none`.
        """
        with _refusing():
            place = "" if all_namespaces else self._namespace(namespace)
            found, unread = await problems.of_cluster(self._target, place, self._setup)
        entries = [answers.of_judgement(each, self._kubectl) for each in found]
        unchecked = [f"{kind}, which cannot be listed" for kind in unread]
        return answers.answer(
            "problems" if found else "none", f"{counted(len(found), 'problem')}.", entries, unchecked
        )

    async def explain(
        self,
        target: Annotated[str, Field(description="KIND/NAME, such as deployment/web")],
        namespace: Namespace = "",
    ) -> Answer:
        """One object's health and root cause, with the evidence and a next step.

        The result is its verdict: effective, waiting, failed, held (it needs action) or unverified.
        """
        with _refusing():
            ((kind, name),) = _names([target])
            found = await explaining.of_cluster(
                self._target, kind, name, self._namespace(namespace), self._setup
            )
        unchecked = [each.evidence for each in found.findings if each.code == explaining.NOT_READ]
        entries = [answers.of_judgement(found, self._kubectl)]
        return answers.answer(found.verdict, f"Its health is {found.health.state}.", entries, unchecked)

    async def plan(
        self,
        manifests: Manifests = "",
        files: Files = [],  # noqa: B006 (the SDK passes a copy)
        delete: Names = [],  # noqa: B006
        namespace: Namespace = "",
        release: Annotated[str, Field(description="The input is all of this Helm release")] = "",
    ) -> Answer:
        """Predicts what would come of applying manifests or deleting objects. Call it before you do either.

        The result is `fails`, `needs_action` or `no_objection`, which is no promise that it will work.
        """
        with _refusing():
            given = await _manifests(manifests, files, may_generate=True)
            if not given and (release or not delete):
                raise BadInput("Give manifests, files or delete. A release needs its manifests.")
            request = Request(
                self._namespace(namespace),
                _names(delete),
                manifests=given,
                release=release,
                secrets=self._setup.secrets,
            )
            found = await planning.plan(self._target, request, planning.Options(), self._setup)
        entries = [answers.of_forecast(each, self._kubectl) for each in summary.notable(found)]
        unchecked = ["whether images exist" if each == UNASKED else each for each in summary.unchecked(found)]
        result = found[0].prediction if found else "no_objection"
        return answers.answer(result, summary.closing(found), entries, unchecked)

    async def wait(
        self,
        targets: Names = [],  # noqa: B006
        manifests: Manifests = "",
        files: Files = [],  # noqa: B006
        release: Annotated[
            str, Field(description="A Helm release, Argo CD application or Flux Kustomization")
        ] = "",
        namespace: Namespace = "",
        timeout_seconds: Annotated[int, Field(ge=0, le=600, description="0 looks once")] = 50,
        settle_seconds: Annotated[
            int, Field(ge=0, le=600, description="How long new Pods must stay ready")
        ] = 30,
    ) -> Answer:
        """Follows your change to its verdict. Give one of targets, manifests, files or release.

        The result is `passed` (it took effect, or cannot be verified), `failed` (or needs action: mend
        it or roll it back), `timed_out` (call again to go on waiting) or `not_this_change`.
        """
        with _refusing():
            given = await _manifests(manifests, files)
            if [bool(targets), bool(given), bool(release)].count(True) != 1:
                raise BadInput("Give one of targets, manifests, files or release.")
            request = Request(
                self._namespace(namespace),
                _names(targets),
                manifests=given,
                release=release,
                secrets=self._setup.secrets,
            )
            options = following.Options(timeout_seconds, timedelta(seconds=settle_seconds))
            result = await following.wait(self._target, request, _Silent(), options, self._setup)
        code = exits.exit_code(result, strict=False)
        told = {each.judgement.ref: each for each in exits.notable(result, code, strict=False)}
        told |= {ref: each for ref, each in result.outcomes.items() if each.what}
        entries = [
            answers.of_judgement(each.judgement, self._kubectl, each.sentence) for each in told.values()
        ]
        for ref, each in zip(told, entries, strict=True):
            each.log = answers.texts(log.lines, following.LOG_LINES) if (log := result.logs.get(ref)) else []
        findings = (finding for each in result.outcomes.values() for finding in each.judgement.findings)
        unchecked = [
            result.trouble,
            *(each.evidence for each in findings if each.code == explaining.NOT_READ),
        ]
        return answers.answer(
            _RESULTS[code], f"{tally(result.outcomes)}.", entries, filter(None, dict.fromkeys(unchecked))
        )

    async def changes(
        self,
        namespace: Annotated[str, Field(description="By default all")] = "",
        name: Annotated[str, Field(description="Only changes to an object of this name")] = "",
        verdict: Literal["", "failed", "held", "waiting", "effective", "unverified", "superseded"] = "",
        since: Annotated[str, Field(description="An age such as 20m or 2d, or a time")] = "",
    ) -> Answer:
        """Who changed what, what came of it and what it broke, newest first.

        The result is `changes` or `none`. It reads what `greetings-dashboard open` has recorded on this
        machine, which grows only while that runs.
        """
        with _refusing():
            given = {"namespace": namespace and self._namespace(namespace), "name": name, "since": since}
            query = ChangeQuery.parse(given | {"verdict": verdict and Verdict(verdict)})
            return await history.changes(self._target, query)

    def _namespace(self, given: str) -> str:
        if given and not DNS_LABEL.fullmatch(given):
            raise BadInput(f"{given} cannot be the name of a namespace.")
        return given or self._target.namespace


def _names(given: list[str]) -> tuple[tuple[str, str], ...]:
    return tuple(map(inputs.kind_and_name, given))


async def _manifests(source: str, files: list[str], may_generate: bool = False) -> tuple[Manifest, ...]:
    found = await asyncio.to_thread(inputs.manifests_in, source, may_generate) if source else ()
    return found + (await asyncio.to_thread(inputs.manifests_at, files, may_generate) if files else ())
