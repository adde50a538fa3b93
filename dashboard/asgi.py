"""The ASGI application. Running it under Daphne also starts the background watch."""

import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
_pages = get_asgi_application()

from channels.routing import ProtocolTypeRouter  # noqa: E402

from dashboard import lifecycle  # noqa: E402
from dashboard.probes import with_probes  # noqa: E402
from dashboard.web.edge import edge  # noqa: E402
from dashboard.web.live.consumer import PageConsumer  # noqa: E402

application = with_probes(edge(ProtocolTypeRouter({"http": _pages, "websocket": PageConsumer.as_asgi()})))
lifecycle.attach()
