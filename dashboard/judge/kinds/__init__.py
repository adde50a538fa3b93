"""The rules for Kubernetes' own kinds: one file for each family, with its health and its causes.

A rule in HEALTH reads only the object. A rule in CAUSES may also ask for Events and other objects.
"""

from collections.abc import Callable

from dashboard.judge.context import RuleContext
from dashboard.judge.kinds import (
    autoscalers,
    cluster,
    configmaps,
    jobs,
    nodes,
    pods,
    policies,
    routes,
    services,
    storage,
    workloads,
)
from dashboard.judge.model import RuleResult
from dashboard.resources import refs
from dashboard.resources.health import Health
from dashboard.resources.objects import Resource

CAUSES: dict[refs.GroupKind, Callable[[RuleContext], RuleResult]] = {
    refs.POD: pods.pod,
    refs.REPLICA_SET: workloads.replica_set,
    refs.REPLICATION_CONTROLLER: workloads.replica_set,
    refs.DEPLOYMENT: workloads.deployment,
    refs.STATEFUL_SET: workloads.stateful_set,
    refs.DAEMON_SET: workloads.daemon_set,
    refs.JOB: jobs.job,
    refs.CRON_JOB: jobs.cron_job,
    refs.CLAIM: storage.claim,
    refs.CONFIG_MAP: configmaps.config_map,
    refs.SECRET: configmaps.config_map,
    refs.SERVICE: services.service,
    refs.INGRESS: routes.ingress,
    refs.AUTOSCALER: autoscalers.autoscaler,
    **dict.fromkeys((*refs.GATEWAY_ROUTES, refs.OPENSHIFT_ROUTE), routes.route),
}

HEALTH: dict[tuple[str, str], Callable[[Resource], Health]] = {
    ("", "ComponentStatus"): cluster.component_status,
    ("", "Namespace"): cluster.namespace,
    ("", "Node"): nodes.node,
    ("", "PersistentVolume"): storage.volume_health,
    ("", "PersistentVolumeClaim"): storage.claim_health,
    ("", "Pod"): pods.pod_health,
    ("", "ReplicationController"): workloads.replicated_health,
    ("", "ResourceQuota"): policies.quota,
    ("", "Service"): services.service_health,
    ("admissionregistration.k8s.io", "ValidatingAdmissionPolicy"): policies.admission_policy,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): cluster.definition,
    ("apiregistration.k8s.io", "APIService"): cluster.by_condition("Available"),
    ("apps", "DaemonSet"): workloads.daemon_set_health,
    ("apps", "Deployment"): workloads.replicated_health,
    ("apps", "ReplicaSet"): workloads.replicated_health,
    ("apps", "StatefulSet"): workloads.replicated_health,
    ("autoscaling", "HorizontalPodAutoscaler"): autoscalers.autoscaler_health,
    ("batch", "CronJob"): jobs.cron_job_health,
    ("batch", "Job"): jobs.job_health,
    ("certificates.k8s.io", "CertificateSigningRequest"): cluster.signing_request,
    ("certificates.k8s.io", "PodCertificateRequest"): cluster.signing_request,
    ("flowcontrol.apiserver.k8s.io", "FlowSchema"): policies.flow_schema,
    ("internal.apiserver.k8s.io", "StorageVersion"): cluster.storage_version,
    ("networking.k8s.io", "Ingress"): services.load_balancer_health,
    ("networking.k8s.io", "ServiceCIDR"): cluster.by_condition("Ready"),
    ("policy", "PodDisruptionBudget"): policies.disruption_budget,
    ("resource.k8s.io", "ResourceClaim"): nodes.device_claim,
    ("storage.k8s.io", "VolumeAttachment"): storage.attachment_health,
    ("storagemigration.k8s.io", "StorageVersionMigration"): cluster.migration,
}

QUIET = {
    ("", "ComponentStatus"),
    ("batch", "CronJob"),
    ("certificates.k8s.io", "CertificateSigningRequest"),
    ("resource.k8s.io", "ResourceClaim"),
}
"""An empty status is one of their states."""

WITHOUT_HEALTH = {
    (group, kind)
    for group, kinds in {
        "": "Binding ConfigMap Endpoints Event LimitRange PodTemplate Secret ServiceAccount",
        "admissionregistration.k8s.io": """MutatingAdmissionPolicy MutatingAdmissionPolicyBinding
            MutatingWebhookConfiguration ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration""",
        "apps": "ControllerRevision",
        "certificates.k8s.io": "ClusterTrustBundle",
        "coordination.k8s.io": "Lease LeaseCandidate",
        "discovery.k8s.io": "EndpointSlice",
        "events.k8s.io": "Event",
        "flowcontrol.apiserver.k8s.io": "PriorityLevelConfiguration",
        "networking.k8s.io": "IngressClass IPAddress NetworkPolicy",
        "node.k8s.io": "RuntimeClass",
        "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding Role RoleBinding",
        "resource.k8s.io": "DeviceClass DeviceTaintRule ResourceClaimTemplate ResourceSlice",
        "scheduling.k8s.io": "PriorityClass",
        "storage.k8s.io": "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttributesClass",
    }.items()
    for kind in kinds.split()
}
