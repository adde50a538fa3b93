"""What the code below Django is told of the settings and of the installed apps."""

from dashboard import config, extensions
from dashboard.history import policy
from dashboard.standalone.setup import Bundled, Setup


def standalone_setup() -> Setup:
    bundled = {
        each.kind: Bundled(each.crd, each.install_command, each.controller.name, each.owns, each.makes)
        for each in extensions.installed()
    }
    settings = config.current()
    return Setup(
        settings.judging, settings.lease_namespace, settings.secrets == "metadata", bundled, policy.redacted
    )
