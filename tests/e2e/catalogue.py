"""Broken and sound changes. `make e2e`, the simulated node and the replay of traces all play these."""

from dataclasses import replace
from functools import partial

from tests.e2e.case import Case, Needs
from tests.e2e.manifests import (
    IMAGE,
    MISSING,
    NEXT,
    NOTE,
    ON_NODE,
    SERVE,
    STAY,
    agent,
    autoscaler,
    beside,
    claim,
    crashes,
    cron_job,
    db,
    env,
    greeting,
    ingress,
    init,
    job,
    mounted,
    outgrows,
    probe,
    runs,
    settings,
    storage_class,
    thing,
    unprobed,
    web,
)
from tests.support.workloads import bare_pod, service

WEB, DB, AGENT = "deployments.apps/web", "statefulsets.apps/db", "daemonsets.apps/agent"
SERVICE, INGRESS, SETTINGS = "services/web", "ingresses.networking.k8s.io/shop", "configmaps/settings"
CLAIM, JOB, CRON_JOB = "persistentvolumeclaims/data", "jobs.batch/import", "cronjobs.batch/nightly"
AUTOSCALER = "horizontalpodautoscalers.autoscaling/web"
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
RUN_NOW = "create job run-1 --from=cronjob/nightly"
NO_ACCOUNT = {"serviceAccountName": "robot"}
DATA = {"persistentVolumeClaim": {"claimName": "data"}}
NEAR_DB = {"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": "kubernetes.io/hostname"}
PASSES = "waiting effective"
BUSY = "waiting waiting:node-silent waiting"
"""The node took more than 15 s to report the Pod."""
REFUSED = "waiting waiting:probe"
"""The first probe came before the container listened or ended."""
SANDBOX, CONTAINERS, REGISTRIES = Needs.SANDBOX, Needs.CONTAINERS, Needs.REGISTRIES


def fails(code, first="waiting"):
    """A cause that shows at once, and is a failure after the grace period."""
    return f"{first} waiting:{code} failed:{code}".strip()


def case(name, ask, change, series, *says, **more):
    return Case(name, ask, change, series, says, **more)


def rollout(name, changed, series, *says, extra=(), **more):
    """A Deployment that worked, with a new template."""
    return case(name, WEB, [*extra, changed], series, *says, before=[web()], **more)


off_node, off_node_rollout = partial(case, needs=SANDBOX), partial(rollout, needs=SANDBOX)

IMAGES = [
    rollout("new-image", web(NEXT), PASSES, health="Ready"),
    rollout(
        "bad-tag",
        web(MISSING),
        fails("image-pull"),
        f"cannot pull the image {MISSING}",
        "no such image",
        "1 old Pod still serves",
        clue="not found",
    ),
    rollout(
        "private-image",
        web("registry.test:5001/private:1"),
        fails("image-pull"),
        "the registry refuses access",
        clue="pull",
        needs=REGISTRIES,
    ),
    rollout(
        "other-platform",
        web("registry.test:5000/arm-only:1"),
        fails("image-pull"),
        "not built for the node's platform",
        clue="no match for platform",
        needs=REGISTRIES,
    ),
    rollout(
        "invalid-image",
        web("Shop/Web::1"),
        "waiting failed:image-pull",
        "that is no valid name",
        clue="InvalidImageName",
    ),
    rollout(
        "init-bad-tag",
        web(pod=init(MISSING)),
        fails("image-pull"),
        f"{MISSING} in init container migrate",
        clue="not found",
    ),
    case(
        "daemon-bad-tag",
        AGENT,
        [agent(MISSING)],
        fails("image-pull"),
        "cannot pull the image",
        before=[agent()],
        clue="not found",
    ),
    case(
        "stateful-stuck",
        DB,
        [db(MISSING)],
        f"{fails('image-pull')} | waiting held:image-pull",
        "The old Pod cannot pull",
        "waits for it",
        then=[db()],
        clue="not found",
    ),
    rollout("mended", web(MISSING), f"{fails('image-pull')} | {PASSES}", then=[web(NEXT)], health="Ready"),
    off_node_rollout("slow-pull", web(NEXT, **runs(SERVE, "slowpull-600")), "waiting", health="Progressing"),
]

CRASHES = [
    rollout(
        "crash",
        web(**crashes(3)),
        fails("crash", REFUSED),
        "The new Pod crashes with exit code 3",
        "restart",
        clue="Exit Code",
    ),
    case(
        "crash-without-probe",
        WEB,
        [unprobed(2, **crashes())],
        fails("crash"),
        "2 Pods crash with exit code 1",
        "No Pod serves",
        clue="Exit Code",
    ),
    rollout(
        "dies-after-ready",
        web(**runs(": > /tmp/healthz; httpd -p 8080 -h /tmp; sleep 18; exit 1", "dies-after-18")),
        fails("crash", PASSES),
        "crashes with exit code 1",
        clue="Exit Code",
        seconds=90,
    ),
    rollout(
        "out-of-memory",
        web(**outgrows()),
        fails("out-of-memory", REFUSED),
        "runs out of memory",
        "64Mi",
        clue="OOMKilled",
    ),
    rollout(
        "no-executable",
        web(**runs("", "noexec") | {"command": ["shop"]}),
        "waiting failed:cannot-start",
        "executable file not found",
    ),
    rollout(
        "runs-as-root",
        web(**runs(SERVE, "root"), securityContext={"runAsNonRoot": True}),
        "waiting failed:cannot-start",
        "will run as root",
    ),
    rollout(
        "init-crash",
        web(pod=init(**crashes(2))),
        fails("crash"),
        "crashes in init container migrate with exit code 2",
        clue="Exit Code",
    ),
    rollout(
        "sidecar-crash",
        web(pod=init(**crashes(), restartPolicy="Always")),
        fails("crash"),
        "crashes in sidecar migrate",
        clue="Exit Code",
    ),
    case(
        "stateful-crash",
        DB,
        [db(replicas=2, **crashes())],
        fails("crash", REFUSED),
        "The new Pod crashes",
        "1 old Pod still serves",
        before=[db(replicas=2)],
        clue="Exit Code",
    ),
    case(
        "pod-evicted",
        "pods/one",
        [
            bare_pod(
                "one",
                IMAGE,
                **runs("dd if=/dev/zero of=/tmp/big bs=1M count=4; exec sleep 1000000", "evicted"),
                resources={"limits": {"ephemeral-storage": "1Mi"}},
                readinessProbe=probe(initialDelaySeconds=600),
            )
        ],
        "waiting failed:evicted",
        "was evicted",
        clue="Evicted",
    ),
    rollout(
        "no-runtime-handler",
        web(pod={"runtimeClassName": "greetings-e2e"}),
        "waiting failed:no-sandbox ...",
        "cannot be set up on the node",
        extra=[thing("node.k8s.io/v1", "RuntimeClass", "greetings-e2e", handler="absent")],
        clue="no runtime",
        seconds=50,
    ),
    rollout(
        "memory-in-millibytes",
        web(resources={"limits": {"memory": "200m"}}),
        fails("no-sandbox"),
        "a memory limit of 200m",
        clue="no space left on device",
    ),
    case(
        "database-comes-late",
        WEB,
        [
            db(**runs(f'sleep 60; : > {NOTE}; trap "rm {NOTE}" EXIT; {SERVE}'), **mounted(ON_NODE)),
            service("db"),
            web(
                **runs(f"[ -e {NOTE} ] || {{ echo no database; exit 1; }}; {SERVE}"),
                **mounted(
                    ON_NODE,
                    {
                        "affinity": {
                            "podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [NEAR_DB]}
                        }
                    },
                ),
            ),
        ],
        f"{REFUSED} waiting:crash waiting:probe waiting:crash effective",
        beside=(DB, "services/db"),
        needs=CONTAINERS,
    ),
]

PROBES = [
    case("no-probe", WEB, [unprobed()], PASSES),
    rollout(
        "unready",
        web(**runs(STAY, "slow-9999")),
        f"{fails('probe')} ...",
        "does not pass the readiness probe",
        clue="probe failed",
        seconds=85,
    ),
    rollout(
        "probe-not-found",
        web(**runs(SERVE, "unready-404"), readinessProbe=probe("/ready")),
        f"{fails('probe')} ...",
        "does not pass the readiness probe",
        "404",
        clue="probe failed",
        seconds=130,
    ),
    case(
        "second-container-unready",
        WEB,
        [beside(web(), name="metrics", **runs(STAY, "slow-9999"), readinessProbe=probe(port=9090))],
        f"{fails('probe')} ...",
        "does not pass the readiness probe",
        "metrics",
        "9090",
        before=[web()],
        clue="probe failed",
        seconds=85,
    ),
    case(
        "unlive",
        WEB,
        [unprobed(**runs(SERVE, "unlive-404"), livenessProbe=probe("/alive", failureThreshold=1))],
        f"{BUSY} waiting:probe-kills waiting waiting:probe-kills waiting failed:probe-kills",
        "fails the liveness probe",
        clue="probe failed",
    ),
    rollout(
        "late-liveness",
        web(**runs(SERVE, "unlive-404"), livenessProbe=probe("/alive", initialDelaySeconds=40)),
        fails("probe-kills", f"{PASSES} {REFUSED}"),
        "fails the liveness probe",
        clue="probe failed",
        seconds=170,
    ),
    rollout(
        "slow-start",
        web(**runs(f"sleep 50; {SERVE}", "slow-50"), startupProbe=probe(failureThreshold=60)),
        f"{REFUSED} {PASSES}",
        health="Ready",
    ),
    rollout("slow-init", web(pod=init(**runs("sleep 45", "runs-45"))), f"{BUSY} effective", health="Ready"),
]

REFERENCES = [
    rollout(
        "no-config-map",
        web(env=env()),
        fails("missing-reference"),
        "lacks the ConfigMap settings",
        clue="not found",
    ),
    rollout(
        "no-key",
        web(env=env(key="mdoe")),
        fails("missing-reference"),
        "lacks the key mdoe in ConfigMap settings",
        extra=[settings()],
        clue="find key",
    ),
    rollout(
        "no-secret",
        web(envFrom=[{"secretRef": {"name": "token"}}]),
        fails("missing-reference"),
        "lacks the Secret token",
        clue="not found",
    ),
    rollout(
        "no-config-volume",
        web(**mounted({"configMap": {"name": "files"}})),
        fails("missing-reference"),
        "lacks the ConfigMap files",
        clue="not found",
    ),
    rollout(
        "no-secret-volume",
        web(**mounted({"secret": {"secretName": "tls"}})),
        fails("missing-reference"),
        "lacks the Secret tls",
        clue="not found",
    ),
    rollout(
        "no-volume-key",
        web(**mounted({"configMap": {"name": "settings", "items": [{"key": "k", "path": "k"}]}})),
        fails("missing-reference"),
        "lacks the key k",
        extra=[settings()],
        clue="non-existent",
    ),
    rollout(
        "reference-arrives",
        web(env=env()),
        f"{fails('missing-reference')} | {PASSES}",
        then=[settings()],
    ),
    rollout("optional-reference", web(env=env(optional=True)), f"{BUSY} waiting:probe {PASSES}"),
    off_node_rollout(
        "secret-in-use",
        web(env=env("token", "value", "secretKeyRef")),
        PASSES,
        extra=[thing("v1", "Secret", "token", stringData={"value": "never-recorded"})],
    ),
    off_node(
        "service-account", "serviceaccounts/robot", [thing("v1", "ServiceAccount", "robot")], "unverified"
    ),
]

SCHEDULING = [
    off_node_rollout(
        "too-big",
        web(resources={"requests": {"cpu": "500"}}),
        fails("unschedulable"),
        "no node has enough cpu",
        "request of 500",
        clue="Insufficient",
    ),
    off_node_rollout(
        "no-such-node",
        web(pod={"nodeSelector": {"disk": "ssd"}}),
        fails("unschedulable"),
        "the node selector disk=ssd",
        clue="didn't match",
    ),
    off_node_rollout(
        "no-account",
        web(pod=NO_ACCOUNT),
        fails("admission"),
        "the ServiceAccount robot does not exist",
        "1 old Pod still serves",
        clue="not found",
    ),
    off_node(
        "quota",
        WEB,
        [web(replicas=2)],
        fails("admission"),
        "the quota budget has no room for pods=1",
        before=[thing("v1", "ResourceQuota", "budget", spec={"hard": {"pods": "1"}})],
        clue="exceeded quota",
    ),
    off_node(
        "pod-security",
        AGENT,
        [agent()],
        fails("admission"),
        "violates PodSecurity",
        labels={"pod-security.kubernetes.io/enforce": "restricted"},
    ),
    off_node(
        "no-priority-class",
        DB,
        [db(pod={"priorityClassName": "urgent"})],
        fails("admission"),
        "the PriorityClass urgent does not exist",
        clue="no PriorityClass",
    ),
    off_node(
        "job-no-account",
        JOB,
        [job(pod=NO_ACCOUNT)],
        fails("admission"),
        "the ServiceAccount robot does not exist",
        clue="not found",
    ),
]

UPDATES = [
    off_node_rollout("scaled-to-zero", web(replicas=0), PASSES),
    off_node_rollout("paused-in-step", web(spec={"paused": True}), PASSES, health="Suspended"),
    off_node_rollout(
        "paused",
        web(NEXT, spec={"paused": True}),
        "waiting held:paused",
        "paused",
        "1 Pod still runs an earlier template",
    ),
    off_node(
        "partition",
        DB,
        [db(NEXT, 2, spec={"updateStrategy": {"rollingUpdate": {"partition": 1}}})],
        PASSES,
        before=[db(replicas=2)],
    ),
    off_node(
        "stateful-on-delete",
        DB,
        [db(NEXT, spec=ON_DELETE)],
        "waiting held:on-delete",
        "OnDelete",
        "1 Pod still runs",
        before=[db(spec=ON_DELETE)],
    ),
    off_node(
        "daemon-on-delete",
        AGENT,
        [agent(NEXT, spec=ON_DELETE)],
        "waiting held:on-delete",
        "OnDelete",
        "1 Pod still runs",
        before=[agent(spec=ON_DELETE)],
        clue="earlier template",
    ),
    off_node(
        "autoscaler-no-target",
        AUTOSCALER,
        [autoscaler("wbe")],
        fails("missing-reference", ""),
        "The Deployment wbe does not exist",
        clue="not found",
    ),
    off_node(
        "autoscaler-works",
        AUTOSCALER,
        [autoscaler()],
        "waiting unverified",
        before=[web(resources={"requests": {"cpu": "100m"}})],
        health="Ready",
    ),
]

JOBS = [
    case("job-completes", JOB, [job()], PASSES),
    case(
        "job-fails",
        JOB,
        [job(**crashes(2))],
        fails("crash", BUSY),
        "failed with exit code 2",
        "backoff limit",
        clue="Exit Code",
    ),
    case(
        "job-out-of-memory",
        JOB,
        [job(**outgrows())],
        fails("out-of-memory"),
        "ran out of memory",
        "64Mi",
        clue="OOMKilled",
    ),
    case(
        "job-deadline",
        JOB,
        [job(**runs(STAY, "runs-600"), spec={"activeDeadlineSeconds": 20})],
        "waiting failed:job-failed",
        "deadline",
    ),
    case(
        "job-restarts-and-succeeds",
        JOB,
        [
            job(
                **runs("echo >> /v/tries; [ $(wc -l < /v/tries) -gt 3 ]"),
                **mounted({"emptyDir": {}}, {"restartPolicy": "OnFailure"}),
                spec={"backoffLimit": 6},
            )
        ],
        f"waiting waiting:crash {PASSES}",
        needs=CONTAINERS,
    ),
    case(
        "job-retries-and-succeeds",
        JOB,
        [
            job(
                **runs(f"echo >> {NOTE}; [ $(wc -l < {NOTE}) -gt 3 ] && rm {NOTE}"),
                **mounted(ON_NODE),
                spec={"backoffLimit": 6},
            )
        ],
        f"{BUSY} waiting:crash effective",
        needs=CONTAINERS,
    ),
    case(
        "job-sidecar-is-killed",
        JOB,
        [
            job(
                **runs("sleep 5", "runs-5"),
                pod=init(**runs("exec sleep 1000000"), restartPolicy="Always")
                | {"terminationGracePeriodSeconds": 5},
            )
        ],
        PASSES,
    ),
    case(
        "cron-fails",
        CRON_JOB,
        [cron_job(**crashes(7)), RUN_NOW],
        fails("crash", "unverified waiting"),
        "The latest run",
        "exit code 7",
        clue="Exit Code",
    ),
    case(
        "cron-mended",
        CRON_JOB,
        [cron_job(**crashes()), RUN_NOW],
        f"unverified {BUSY} waiting:crash failed:crash | unverified",
        then=[cron_job()],
    ),
    off_node("cron-suspended", CRON_JOB, [cron_job(spec={"suspend": True})], "effective"),
]

STORAGE = [
    off_node_rollout(
        "no-claim",
        web(**mounted(DATA)),
        fails("missing-reference"),
        "lacks the PersistentVolumeClaim data",
        clue="not found",
    ),
    off_node_rollout(
        "unbound-claim",
        web(**mounted(DATA)),
        fails("missing-reference"),
        "the claim data",
        "StorageClass fsat does not exist",
        extra=[claim(storageClassName="fsat")],
        clue="not found",
    ),
    off_node(
        "stateful-no-class",
        DB,
        [db(spec={"volumeClaimTemplates": [claim(storageClassName="fsat")]})],
        fails("missing-reference"),
        "StorageClass fsat does not exist",
        clue="not found",
    ),
    off_node(
        "claim-no-class",
        CLAIM,
        [claim(storageClassName="fsat")],
        fails("missing-reference", ""),
        "The StorageClass fsat does not exist",
        clue="not found",
    ),
    off_node(
        "claim-no-volume",
        CLAIM,
        [claim()],
        fails("no-volume"),
        "No volume fits the claim",
        clue="no persistent volumes",
    ),
    off_node(
        "claim-no-provisioner",
        CLAIM,
        [claim(storageClassName="external")],
        "waiting waiting:provisioning ... held:provisioning",
        "example.com/disk has not made a volume",
        before=[storage_class("external")],
        clue="external provisioner",
    ),
    off_node(
        "claim-waits-for-consumer",
        CLAIM,
        [claim(storageClassName="late")],
        "effective",
        before=[storage_class("late", volumeBindingMode="WaitForFirstConsumer")],
    ),
]

ROUTING = [
    off_node(
        "service-works",
        SERVICE,
        [service("web", target_port="http")],
        "effective",
        before=[web()],
        health="Ready",
    ),
    off_node("service-without-selector", SERVICE, [service("web", {})], "unverified", health="Ready"),
    off_node(
        "service-of-nothing-wanted",
        SERVICE,
        [web(replicas=0)],
        "effective",
        before=[web(), service("web")],
        health="Suspended",
    ),
    off_node(
        "selector-typo",
        SERVICE,
        [service("web", {"app": "wbe"})],
        fails("selects-nothing", ""),
        "app=wbe matches no Pod",
        "app=web, on Deployment web",
        before=[web()],
    ),
    off_node(
        "service-no-port",
        SERVICE,
        [service("web", target_port="https")],
        fails("missing-port", ""),
        "no port named https",
        before=[web()],
    ),
    case(
        "service-no-ready-pod",
        SERVICE,
        [web(MISSING), service("web")],
        fails("image-pull", BUSY),
        "No Pod is ready",
        "cannot pull the image",
        clue="not found",
    ),
    off_node(
        "ingress-works",
        INGRESS,
        [ingress()],
        "waiting unverified",
        before=[web(), service("web")],
        health="Ready",
    ),
    off_node(
        "ingress-no-service",
        INGRESS,
        [ingress("wbe")],
        fails("missing-reference", ""),
        "The Service wbe does not exist",
        clue="not found",
    ),
    off_node(
        "ingress-no-port",
        INGRESS,
        [ingress(port=8080)],
        fails("missing-port", ""),
        "Service web has no port 8080",
        before=[web(), service("web")],
    ),
    case(
        "ingress-to-crash",
        INGRESS,
        [web(**crashes()), service("web"), ingress()],
        fails("crash", f"{BUSY} waiting:probe"),
        "Service web: No Pod is ready",
        "exit code 1",
        clue="Exit Code",
    ),
]

STALE = "waiting:stale-configuration held:stale-configuration"
READER = [settings(), web(env=env())]
CONFIGURATION = [
    case(
        "stale-env",
        SETTINGS,
        [settings("b")],
        STALE,
        "2 Pods of web still have the old mode. Restart it.",
        before=[settings(), web(replicas=2, env=env())],
    ),
    case(
        "stale-sub-path",
        SETTINGS,
        [settings("b")],
        STALE,
        "1 Pod of db still has the old mode",
        before=[settings(), db(**mounted({"configMap": {"name": "settings"}}, subPath="mode"))],
    ),
    off_node(
        "stale-greeting",
        "greetings.k8s.test.io/welcome",
        [greeting("Hello")],
        f"waiting {STALE}",
        "1 Pod of web still has the old message. Restart it.",
        before=[greeting("Hi"), web(env=env("greeting-welcome", "message"))],
    ),
    case(
        "restarted",
        SETTINGS,
        [settings("b")],
        f"{STALE} | {BUSY} waiting:probe {PASSES}",
        before=READER,
        then=["rollout restart deployment/web"],
    ),
    off_node(
        "label-on-config-map", SETTINGS, ["label configmap settings team=a"], "effective", before=READER
    ),
    off_node(
        "unread-key",
        SETTINGS,
        ["""patch configmap settings -p {"data":{"other":"y"}}"""],
        "effective",
        before=READER,
    ),
    off_node(
        "ordinary-mount",
        SETTINGS,
        [settings("b")],
        "unverified",
        before=[settings(), web(**mounted({"configMap": {"name": "settings"}}))],
    ),
]

SUBJECTS = {
    "images": IMAGES,
    "crashes": CRASHES,
    "probes": PROBES,
    "references": REFERENCES,
    "scheduling": SCHEDULING,
    "updates": UPDATES,
    "jobs": JOBS,
    "storage": STORAGE,
    "routing": ROUTING,
    "configuration": CONFIGURATION,
}
CASES = {each.name: replace(each, subject=subject) for subject, cases in SUBJECTS.items() for each in cases}
