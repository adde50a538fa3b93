"""A dashboard under test can be reached by session, socket and browser, and its page errors are noticed."""

from tests.support import wait_for


def test_sessions_and_sockets_stay_signed_in_over_a_restart(kube, namespace, dashboard):
    kube.create_greeting(namespace, "one", "Still here")
    assert dashboard.session(None).get("/", allow_redirects=False).status_code == 302
    dashboard.session()
    dashboard.restart()
    assert dashboard.session().get("/", allow_redirects=False).status_code == 200
    with dashboard.socket(f"/resources/greetings.k8s.test.io/?namespace={namespace}") as socket:
        socket.wait_for_text("Still here")
    kube.wait_ready(namespace, "one")


def test_only_unexpected_console_errors_count(dashboard, open_page):
    page = open_page(dashboard, "/", expected_errors=["declared"])
    page.evaluate("console.error('declared'); console.error('surprise')")
    [error] = wait_for(lambda: page.title() and open_page.errors)
    assert "surprise" in error
    open_page.errors.clear()
