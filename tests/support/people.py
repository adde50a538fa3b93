"""People with ordinary rights: dashboard accounts, and the RoleBindings that name them."""

import secrets

RBAC = "/apis/rbac.authorization.k8s.io/v1"
VIEW = ["get", "list", "watch"]
EDIT = [*VIEW, "create", "patch", "delete"]


def rule(verbs, resource="greetings", group="k8s.test.io", **more):
    return {"apiGroups": [group], "resources": [resource], "verbs": verbs, **more}


EVENTS = rule(["list"], "events", "")


def grant(kube, who, namespace, *rules, kind="User"):
    """Binds a user or group to new rules, cluster-wide if `namespace` is None. Returns the binding's path."""
    name, scope = f"grant-{secrets.token_hex(4)}", f"namespaces/{namespace}/" if namespace else "cluster"
    role = "Role" if namespace else "ClusterRole"
    kube.create(f"{RBAC}/{scope}roles", {"metadata": {"name": name}, "rules": list(rules)})
    binding = {"roleRef": {"kind": role, "name": name}, "subjects": [{"kind": kind, "name": who}]}
    kube.create(f"{RBAC}/{scope}rolebindings", {"metadata": {"name": name}, **binding})
    return f"{RBAC}/{scope}rolebindings/{name}"


def accounts(dashboard, *names, staff=(), group=None):
    """Makes accounts without any rights, and returns their signed-in sessions."""
    script = f"""
from django.contrib.auth.models import Group
from dashboard.access.authn import signinlinks
from dashboard.access.models import User
for name in {names!r}:
    user, _ = User.objects.get_or_create(username=name, is_staff=name in {tuple(staff)!r})
    if {group!r}:
        user.groups.add(Group.objects.get_or_create(name={group!r})[0])
    print(signinlinks.create(name))
"""
    sessions = []
    for path in dashboard.manage("shell", "--no-imports", "-c", script).stdout.split():
        sessions.append(dashboard.session(None))
        assert sessions[-1].get(path, allow_redirects=False).is_redirect
    return sessions
