"""An object's labels, original and owners on its page."""

from collections.abc import Hashable, Iterable

from dashboard.services.clusters.origins import OriginStatus
from dashboard.services.objects.related import RelatedReader
from dashboard.web.core import links, mounts
from dashboard.web.live.parts import OBJECT_MERGE_SECONDS, LivePart, Parts


class RelatedPart(LivePart):
    merge_seconds = OBJECT_MERGE_SECONDS

    def __init__(self, reader: RelatedReader) -> None:
        self.key = self._reader = reader

    def subjects(self) -> Iterable[Hashable]:
        yield from (self._reader.cluster, (self._reader.watch, self._reader.key))
        if origin := self._reader.origin:
            yield from (origin.cluster, (origin.watch, origin.key))

    async def render(self) -> Parts:
        if (related := self._reader.read()) is None:
            return {
                "related": self.partial("objects/detail/related"),
                "origin-tag": self.partial("objects/detail/origin_tag"),
            }
        kind = self._reader.watch.name
        labels = [(each, related.may_list and links.list_url(kind, selector=each)) for each in related.labels]
        context = related._asdict() | {"labels": labels} | self._origin(related.origin_status)
        return {
            "related": self.partial("objects/detail/related", **context),
            "origin-tag": self.partial(
                "objects/detail/origin_tag", moved_on=related.origin_status is OriginStatus.MOVED_ON
            ),
        }

    def _origin(self, origin_status: OriginStatus | None) -> dict[str, str]:
        reader, origin = self._reader, self._reader.origin
        if origin is None or origin_status is None:
            return {}
        found = {"origin_cluster": origin.cluster.title}
        if origin_status is not OriginStatus.HIDDEN:
            with mounts.within(origin.cluster):
                found["origin_url"] = links.detail_url(reader.watch.name, origin.key)
        differs = origin_status in (OriginStatus.MOVED_ON, OriginStatus.COPY_EDITED, OriginStatus.DIFFERS)
        if differs and origin.key.name == reader.key.name:
            found["compare_url"] = links.url(
                "compare",
                left=origin.cluster.slug,
                right=reader.cluster.slug,
                namespace=origin.key.namespace,
                right_namespace=reader.key.namespace != origin.key.namespace and reader.key.namespace,
                kind=reader.watch.name,
                q=reader.key.name,
            )
        return found
