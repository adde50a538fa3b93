"""What a policy selects or grants, in a few words."""

from dashboard.resources import refs, selectors
from dashboard.resources.objects import Resource, dig, mapping, mappings, text
from dashboard.resources.wording import enumeration

_RBAC = "rbac.authorization.k8s.io"


def reach(resource: Resource) -> str:
    """Empty for a kind that is no policy."""
    raw, spec = resource.raw, resource.spec
    match tuple(refs.Ref.of(resource).type):
        case ("networking.k8s.io", "NetworkPolicy"):
            selector = selectors.from_fields(mapping(spec.get("podSelector")))
            return f"selects Pods with {selector}" if selector else "selects all Pods"
        case (group, "RoleBinding" | "ClusterRoleBinding") if group == _RBAC:
            subjects = [f"{each.get('kind')} {each.get('name')}" for each in mappings(raw.get("subjects"))]
            role = f"{dig(raw, 'roleRef', 'kind')} {dig(raw, 'roleRef', 'name')}"
            return f"grants {role} to {_some(subjects, 'nobody')}"
        case (group, "Role" | "ClusterRole") if group == _RBAC:
            lists = (
                rule.get("resources") or rule.get("nonResourceURLs") for rule in mappings(raw.get("rules"))
            )
            return f"covers {_some([text(each) for names in lists for each in names or ()], 'nothing')}"
        case ("", "ResourceQuota"):
            return f"limits {_some(list(mapping(spec.get('hard'))), 'nothing')}"
        case ("", "LimitRange"):
            types = [f"{each.get('type')}s" for each in mappings(spec.get("limits"))]
            return f"limits {_some(types, 'nothing')}"
    return ""


def _some(names: list[str], none: str) -> str:
    return enumeration(dict.fromkeys(names), 80) or none
