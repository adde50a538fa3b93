"""All that one cluster is asked about people."""

from django.http import HttpRequest

from dashboard.access.authn.tokens import Tokens
from dashboard.access.authz.namespaces import Namespaces
from dashboard.access.authz.own import OwnAccess
from dashboard.access.authz.reviews import Reviews
from dashboard.runtime.cluster import RunningCluster


class Authorizer:
    def __init__(self, cluster: RunningCluster) -> None:
        self.cluster = cluster
        self.reviews = Reviews(cluster)
        self.namespaces = Namespaces(cluster)
        self.tokens = Tokens(cluster)
        self.own: OwnAccess | None = None
        """Only under `open`."""


def authorizer_of(request: HttpRequest) -> Authorizer:
    """That of the cluster which the request is for. The gate has chosen it."""
    authorizer: Authorizer = vars(request)["authorizer"]
    return authorizer
