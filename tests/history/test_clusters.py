"""A name in history stands for the cluster that was last seen under it."""

import pytest
from django.utils import timezone

from dashboard.history.models import Cluster
from dashboard.history.record import clusters

pytestmark = pytest.mark.django_db


def claim(name, uid, *others):
    clusters.claim(name, uid, timezone.now(), {name, *others})
    return Cluster.objects.get(name=name).pk


def test_history_from_before_uids_were_kept_stays_with_its_name():
    assert Cluster.objects.create(name="prod").pk == claim("prod", "a") == claim("renamed", "a")


def test_clusters_that_take_turns_at_one_address_each_get_their_history_back():
    first, second = claim("tunnel", "a"), claim("tunnel", "b")
    assert first != second
    assert [claim("tunnel", uid) for uid in "abab"] == [first, second] * 2
    assert Cluster.objects.get(name=clusters.filed_as("tunnel", "a")).pk == first, "for a replica that lags"
    assert clusters.filed_as("tunnel", "b") == "tunnel"


def test_two_contexts_of_one_cluster_take_nothing_from_each_other():
    first, second = claim("admin", "a", "viewer"), claim("viewer", "a", "admin")
    assert first != second
    assert (claim("admin", "a", "viewer"), claim("viewer", "a", "admin")) == (first, second)
