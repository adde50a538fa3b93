"""The rights that a page needed when it was rendered, so that its socket can check them again."""

from collections import defaultdict
from itertools import zip_longest

from django.core import signing

from dashboard.cluster.kinds import Kind
from dashboard.services.caller import Caller
from dashboard.services.errors import Refusal

_MOST = 30


def seal(caller: Caller) -> str:
    """A page that read objects by name shows those, whatever lists it also consulted."""
    granted = list(caller.rights.granted)
    alike = defaultdict(list)
    for each in [each for each in granted if each.name] or granted:
        alike[each._replace(name="")].append(each)
    # An address holds only _MOST needs, so one for each kind and namespace comes before any second.
    needs = [each for turn in zip_longest(*alike.values()) for each in turn if each]
    return signing.Signer(salt=__name__).sign_object(needs[:_MOST], compress=True) if needs else ""


async def require(caller: Caller, sealed: str) -> None:
    try:
        needs = signing.Signer(salt=__name__).unsign_object(sealed) if sealed else []
    except signing.BadSignature:
        raise Refusal(403, "This page is out of date", "Load it again.") from None
    for _, verb, group, plural, namespace, name, subresource in needs:
        kind = Kind(group, "", plural, "", namespaced=bool(namespace))
        if not await caller.rights.allows(verb, kind, namespace, name, subresource=subresource):
            raise caller.refusal(verb, kind, namespace)
