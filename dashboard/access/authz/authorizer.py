"""The reviews, namespaces and tokens with which one cluster decides who may do what."""

from django.http import HttpRequest

from dashboard.access.authn.tokens import Tokens
from dashboard.access.authz.namespaces import Namespaces
from dashboard.access.authz.own import OwnAccess
from dashboard.access.authz.reviews import Reviews
from dashboard.runtime.cluster import RunningCluster


class Authorizer:
    def __init__(self, cluster: RunningCluster) -> None:
        self.cluster = cluster
        self.reviews = Reviews(cluster.kube)
        self.namespaces = Namespaces(cluster.kube)
        self.tokens = Tokens(cluster)
        self.own: OwnAccess | None = None
        """What the kubeconfig's user may read. Set only under `open`."""


def authorizer_of(request: HttpRequest) -> Authorizer:
    """The authorizer of the request's cluster, which the gate has chosen."""
    authorizer: Authorizer = vars(request)["authorizer"]
    return authorizer
