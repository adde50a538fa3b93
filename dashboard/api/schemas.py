"""What the API takes and gives. The OpenAPI document is made from these."""

from typing import Annotated, Any

from ninja import Schema
from pydantic import BaseModel, Field, WithJsonSchema

from dashboard.judge.model import Blame, Severity, Verdict
from dashboard.resources.health import State
from dashboard.services.objects.lists import TEXT_LIMIT

Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
Cluster = Annotated[str, Field(description="The cluster, as the pages call it.")]
Url = Annotated[str, Field(description="Its address in the API.")]
HtmlUrl = Annotated[str, Field(description="Its page.")]
Next = Annotated[str | None, Field(description="The address of the next page. Null on the last.")]
Hidden = Annotated[bool, Field(description="There is a cause, in objects that you may not read.")]
Took = Annotated[float | None, Field(description="Seconds until it took effect, if that is known.")]
PastVerdict = Annotated[Verdict | None, Field(description="Null where history does not know it.")]


def _filter(description: str, **documented: Any) -> Any:
    """The services check a filter, so that it is refused in the same words as on the pages."""
    return Field("", description=description, json_schema_extra=documented)


class ListParameters(Schema):
    namespace: str = _filter("Only this namespace.")
    q: str = _filter("Words that must all occur.", maxLength=TEXT_LIMIT)
    selector: str = _filter("A label selector, as for kubectl.", examples=["app=web,tier!=cache"])
    health: str = _filter("Only this health.", enum=["", *State])
    sort: str = _filter(
        "name, namespace, health, age or one of the kind's columns. A leading minus reverses the order.",
        examples=["-age"],
    )
    after: str = _filter("Where the previous page ended, as in next.")
    page: int = Field(
        1, ge=1, le=10**9, description="Counted pages shift as objects come and go. Follow next."
    )


class ChangeParameters(Schema):
    namespace: str = _filter("Changes that touch an object in this namespace.")
    kind: str = _filter("Changes that touch an object of this plural.group.")
    name: str = _filter("Changes that touch an object of this name.")
    verdict: str = _filter("Only this verdict.", enum=["", *Verdict])
    writer: str = _filter("A person's username, or part of a field manager's name.")
    q: str = _filter("A release's name, the start of a commit, a pull request as #812, or words of a note.")
    since: str = _filter("An age such as 20m, or a time such as 2030-01-31T14:00Z.", examples=["20m"])
    until: str = _filter("Like since.", examples=["2030-01-31T14:00Z"])
    after: str = _filter(
        "Where the previous page ended, as in next.", pattern=r"^([0-9]{1,17}-[0-9]{1,18})?$"
    )


class Error(BaseModel):
    status: int
    title: str
    message: str


class Ref(BaseModel):
    kind: str
    namespace: str = Field(description="Empty for a cluster-scoped object.")
    name: str


class Cause(BaseModel):
    """The deepest evidence for why an object is not as wanted."""

    code: str = Field(description="For programs, such as image-pull. The other texts are for people.")
    blame: Blame = Field(description="This change, another or an unknown one, or the surroundings.")
    change: int | None = Field(
        description="The change at fault. Null if it is not known, or not yours to see."
    )
    summary: str
    object: Ref = Field(description="The object that holds the evidence.")
    path: list[Ref] = Field(description="From the judged object to that one.")
    evidence: str = Field(description="The cluster's own words.")
    next_step: str
    command: str


class Finding(BaseModel):
    code: str
    severity: Severity
    title: str
    evidence: str
    cause: str
    next_step: str
    command: str
    time: Time | None


class Resource(Ref):
    cluster: Cluster
    health: State
    reason: str
    verdict: Verdict | None = Field(description="On its latest change. Null until it has been judged.")
    cause: Cause | None
    cause_hidden: Hidden
    url: Url
    html_url: HtmlUrl


class ResourceDetail(Resource):
    findings: list[Finding]
    object: Annotated[Any, WithJsonSchema({"type": "object"})] = Field(description="As the cluster has it.")


class ResourceList(BaseModel):
    items: list[Resource]
    next: Next


class ChangedObject(Ref):
    time: Time
    action: str = Field(description="create, edit or delete.")
    what: str = Field(description="Such as “checkout 2.3 → 2.4”.")
    found_later: bool = Field(description="Nothing was watching when it was made.")
    verdict: PastVerdict
    earlier_verdicts: list[Verdict]
    took: Took
    cause: Cause | None
    cause_hidden: Hidden


class Consequence(Ref):
    time: Time
    cause: Cause | None


class Release(BaseModel):
    tool: str = Field(description="Helm, Argo CD or Flux.")
    namespace: str
    name: str


class Source(BaseModel):
    """Where a change came from, as its writer claims. What is not known is null."""

    tool: str | None = Field(description="Helm, Argo CD or Flux.")
    release: str | None
    revision: str | None = Field(description="Helm's revision, or the id in an Application's history.")
    chart: str | None
    commit: str | None
    url: str | None = Field(description="Of the pull request, or else the commit. Always http or https.")
    note: str | None = Field(description="From kubernetes.io/change-cause.")


class Change(BaseModel):
    """It is made only of the objects that you may list."""

    id: int
    cluster: Cluster
    time: Time
    verdict: PastVerdict
    cause: Cause | None
    cause_hidden: Hidden
    took: Took
    people: list[str] = Field(description="Who made it through the dashboard.")
    managers: list[str] = Field(description="The field managers of other writers, as they named themselves.")
    release: Release | None
    source: Source | None
    objects: list[ChangedObject] = Field(description="The gravest verdict first.")
    followed: list[Consequence] = Field(description="Other objects that it broke, or left in need of action.")
    url: Url
    html_url: HtmlUrl


class Move(Ref):
    time: Time
    verdict: Verdict
    cause: Cause | None


class ChangeDetail(Change):
    moves: list[Move] = Field(description="How its objects' verdicts moved, oldest first.")


class ChangeList(BaseModel):
    items: list[Change]
    next: Next
