"""A fuller page asks the database no more often. PostgreSQL's own log does the counting."""

from tests.history.admin.pages import AUDIT, GREETINGS, RESOURCES, REVIEWS, listed, mark, page_of
from tests.history.conftest import Database
from tests.support.pages import detail


def test_query_counts_do_not_grow_with_the_page(kube, start_dashboard, postgres, tmp_path, namespace):
    database = Database(tmp_path, postgres)
    admin = start_dashboard(role="web", env=database.env | {"PGOPTIONS": "-c log_statement=all"}).session()
    log = postgres._folder / "log"

    def add(name):
        uid = database.wait_recorded(kube.create_greeting(namespace, name))
        mark(admin, page_of(admin, uid))
        kube.set_message(namespace, name, "changed")
        admin.post(f"{detail(namespace, name)}delete/", {"uid": uid})
        database.wait_recorded(kube.set_message(namespace, "first", name))
        mark(admin, page_of(admin, first))

    def queries(path):
        start = log.stat().st_size
        assert admin.request("POST" if "export" in path else "GET", path, headers=csrf).status_code == 200
        return log.read_bytes()[start:].count(b"statement: SELECT")

    first = database.wait_recorded(kube.create_greeting(namespace, "first"))
    paths = [RESOURCES, f"{GREETINGS}?review=changed", REVIEWS, AUDIT, page_of(admin, first).url]
    paths += [f"{path}export/" for path in (RESOURCES, REVIEWS, AUDIT)]
    csrf = {"X-CSRFToken": admin.cookies["csrftoken"]}

    def counts():
        # The recorder's queries are in the same log, and can only add to a count.
        return {path: min(queries(path) for _ in range(3)) for path in paths}

    add("one")
    few = counts()
    for number in range(5):
        add(f"more-{number}")
    assert len(listed(admin, GREETINGS, namespace=namespace, review="changed")) == 6
    assert counts() == few and all(few.values())
