"""The real timers keep the promises that other tests try with shorter ones."""

from dashboard.access.authn import authproxy
from dashboard.access.authz import cache
from dashboard.cluster import cluster, election
from dashboard.cluster.cache import reflector
from dashboard.notify import outbox, sending
from dashboard.services.clusters import personal
from dashboard.services.editing import predictions
from dashboard.web.live import consumer

# How long the API server itself remembers that a token is good.
TOKEN_CACHE_SECONDS = 10


def test_a_socket_stops_within_a_minute_of_losing_its_right():
    assert TOKEN_CACHE_SECONDS + cache.FRESH_SECONDS + max(consumer.RECHECK_SECONDS) < 60


def test_a_socket_passes_an_authenticating_proxy_again_within_six_minutes():
    assert authproxy.VOUCHED_SECONDS + max(consumer.RECHECK_SECONDS) < 360


def test_a_heartbeat_comes_before_an_ingress_closes_an_idle_socket():
    assert max(consumer.RECHECK_SECONDS) < 25


def test_a_silent_watch_is_noticed_within_a_minute():
    assert max(reflector.WATCH_SECONDS) + reflector.GRACE_SECONDS <= 50


def test_a_sleep_of_seconds_is_noticed():
    assert reflector.ASLEEP_SECONDS <= 10


def test_a_new_kind_is_noticed_within_seconds():
    assert max(cluster.DISCOVER_EVERY, election.OBSERVE_EVERY) <= 5


def test_open_asks_about_its_rights_every_minute():
    assert personal.REVIEW_SECONDS <= 60


def test_a_lease_changes_hands_within_20_seconds_and_well_after_its_holder_has_stopped():
    assert election.LEASE_SECONDS + 5 <= 20
    assert election.RENEW_DEADLINE + 3 <= election.LEASE_SECONDS
    assert 3 * election.RENEW_EVERY < election.RENEW_DEADLINE


def test_news_gathers_for_seconds_and_a_claim_outlasts_an_attempt():
    assert (outbox.QUIET_SECONDS, outbox.GATHER_SECONDS) == (5, 30)
    assert 2 * sending.SEND_SECONDS < outbox.CLAIM_SECONDS


def test_a_save_waits_for_its_prediction_only_for_seconds():
    assert predictions.PREDICTION_SECONDS <= 3
