"""One socket can cost the server only so much."""

import contextlib
import socket as sockets
import struct

import pytest
import websocket

from tests.support import wait_for
from tests.support.dashboard import Socket
from tests.support.pages import LIST, detail


@pytest.fixture(scope="module")
def dashboard(start_module_dashboard):
    return start_module_dashboard(env={"DASHBOARD_SOCKETS_PER_USER": "3"})


def close_code(socket):
    socket.connection.settimeout(30)
    while (frame := socket.connection.recv_data(control_frame=True))[0] != websocket.ABNF.OPCODE_CLOSE:
        pass
    return struct.unpack("!H", frame[1][:2])[0]


def test_a_person_has_only_so_many_sockets(dashboard):
    session = dashboard.session("busy")
    with contextlib.ExitStack() as stack:
        first, *_, extra = (stack.enter_context(dashboard.socket("/", session=session)) for _ in range(4))
        assert close_code(extra) == 4429
        assert stack.enter_context(dashboard.socket("/")).receive(), "others are not affected"
        first.close()
        wait_for(lambda: stack.enter_context(dashboard.socket("/", session=session)).receive())


@pytest.mark.parametrize("messages", [["x" * 1025], ["x"] * 21], ids=["size", "rate"])
def test_a_socket_that_talks_too_much_is_closed(dashboard, messages):
    with dashboard.socket("/") as socket:
        for message in messages:
            socket.connection.send(message)
        assert close_code(socket) == 4413


def test_a_message_of_a_megabyte_breaks_no_list_and_no_socket(kube, dashboard, namespace):
    kube.create_greeting(namespace, "big")
    with (
        dashboard.socket(f"{LIST}?namespace={namespace}") as rows,
        dashboard.socket(detail(namespace, "big")) as page,
    ):
        kube.set_message(namespace, "big", "'" * 1_000_000)
        kube.wait_ready(namespace, "big")
        rows.wait_for_text("&#x27;" * 50)
        page.wait_for_text("Spec changed")
        assert len(dashboard.session().get(f"{LIST}?namespace={namespace}").content) < 50_000
        kube.set_message(namespace, "big", "small again")
        for socket in (rows, page):
            socket.wait_for_text("small again")
            assert max(map(len, socket.messages)) < 50_000


def test_a_reader_that_sleeps_is_skipped_and_is_right_when_it_wakes(kube, dashboard, namespace):
    greeting = kube.create_greeting(namespace, "noisy", annotations={"k8s.test.io/paused": "true"})
    path = detail(namespace, greeting["metadata"]["name"])
    cookies = "; ".join(f"{cookie.name}={cookie.value}" for cookie in dashboard.session("sleepy").cookies)
    # A small window and small segments keep the kernel from buffering megabytes on the server's behalf.
    narrow = [(sockets.SOL_SOCKET, sockets.SO_RCVBUF, 2048), (sockets.IPPROTO_TCP, sockets.TCP_MAXSEG, 536)]
    url = f"ws://127.0.0.1:{dashboard.port}/live{path}"
    with (
        Socket(url, cookie=cookies, origin=dashboard.url, sockopt=narrow) as sleeper,
        dashboard.socket(path) as awake,
    ):
        for round_ in range(24):
            conditions = [
                {"type": f"Noise{n}", "status": "True", "message": f"round {round_}." + "'" * 990}
                for n in range(25)
            ]
            current = [
                each
                for each in kube.greeting(namespace, "noisy").get("status", {}).get("conditions", [])
                if each["type"] == "Ready"
            ]
            kube.patch_status(namespace, "noisy", {"conditions": current + conditions})
            awake.wait_for_text('id="status"', f"round {round_}.")
        sleeper.wait_for_text('id="status"', "round 23.")
        # A status is 10 kB. Even with no timeline between them, 16 are more than the buffers hold.
        statuses = "".join(message for message in sleeper.messages if 'id="status"' in message)
        assert [round_ for round_ in range(16, 24) if f"round {round_}." in statuses] == [23]
