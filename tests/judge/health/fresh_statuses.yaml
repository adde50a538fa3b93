# Statuses from projects' manuals and bug reports, abridged, or put together from their tables of states.
# The labels are model-labelled, from what each source says was the case, before any rule was run on them.
# Each item is the label, the source, and the status in the short form of tests/judge/health/cases.py.
mysql.nakamasato.com/v1alpha1 MySQLUser:
- [Healthy, "nakamasato/mysql-operator#49", {conditions: [
    {type: ReconcileError, status: "True", reason: LastReconcileCycleFailed, lastTransitionTime: "2021-10-07T01:04:28Z"},
    {type: ReconcileSuccess, status: "True", reason: LastReconcileCycleSucceded, lastTransitionTime: "2021-10-07T01:04:29Z"}]}]
- [Degraded, "nakamasato/mysql-operator#28", {is: {ReconcileError: [True, LastReconcileCycleFailed, connection refused]}}]
scylla.scylladb.com/v1 ScyllaCluster:
- [Progressing, "scylladb/scylla-operator#412", {racks: {manager-rack: {members: 1, readyMembers: 0, version: 4.2.0}}}]
datasciencepipelinesapplications.opendatahub.io/v1alpha1 DataSciencePipelinesApplication:
- [Degraded, "opendatahub-io/data-science-pipelines-operator#8",
   {is: {Ready: [True, MinimumReplicasAvailable], ApiServerReady: True, DatabaseReady: [False, DataBaseUnreachable]}}]
icp4a.ibm.com/v1 AutomationDecisionService:
- [Healthy, "IBM Decision Intelligence, Custom resource statuses",
   {is: {Running: [False, NotRunning], Ready: [True, Ready], DesignerInstalled: [True, Installed]}}]
apps.oms.ibm.com/v1beta1 OMEnvironment:
- [Progressing, &oms "IBM Sterling Order Management, Operator status", {is: {OMEnvironmentProgressing: [True, Initialized]}}]
- [Progressing, *oms, {is: {OMEnvironmentProgressing: [True, Waiting, Waiting for PVC to bind.]}}]
- [Healthy, *oms, {is: {OMEnvironmentAvailable: [True, ExecutionCompleted], OMEnvironmentProgressing: [False, ExecutionCompleted]}}]
- [Degraded, *oms, {is: {OMEnvironmentFailed: [True, ExecutionFailed], OMEnvironmentProgressing: [True, ExecutionFailed]}}]
probes.integrations.noi.ibm.com/v1 KafkaProbe:
- [Healthy, &noi "IBM Netcool, Verifying the installation", {phase: OK}]
- [Progressing, *noi, {phase: Reconciling}]
- [Degraded, *noi, {phase: Error}]
rabbitmq.com/v1beta1 RabbitmqCluster:
- [Healthy, "RabbitMQ operator, Viewing quorum status", {quorumStatus: ok, is: {AllReplicasReady: True}}]
kubevault.com/v1alpha1 VaultServer:
- [Healthy, &vault "KubeVault, VaultServer", {phase: Ready, is: {Initializing: [False, VaultServerInitializingCompleted],
    AllReplicasReady: True, AcceptingConnection: [True, VaultServerAcceptingConnection], Initialized: True}}]
- [Degraded, *vault, {phase: Sealed}]
- [Progressing, *vault, {phase: Unsealing}]
- [Degraded, *vault, {phase: Critical}]
broker.amq.io/v1beta1 ActiveMQArtemis:
- [Degraded, "arkmq-org/arkmq-org-broker-operator#674", {is: {Ready: True, Deployed: [Unknown, ResourceError]}}]
cache.crossplane.io/v1alpha1 RedisCluster:
- [Degraded, "crossplane/crossplane#495", {Conditions: [{Type: Ready, Status: "True"},
    {Type: Failed, Status: "True", Reason: Failed to set resource binding status}]}]
containerservice.azure.com/v1 ManagedCluster:
- [Degraded, "Azure/azure-service-operator#2273", {is: {Ready: [False, UnknownError, There was an unknown deployment error, 0, Warning]}}]
metal3.io/v1alpha1 Ironic:
- [Progressing, "metal3-io/ironic-standalone-operator#105", {is: {Ready: [False, DeploymentInProgress, new version requested]}}]
operator.kyma-project.io/v1alpha1 BtpOperator:
- [Healthy, &btp "kyma-project/btp-manager#30", {state: Ready, is: {Ready: [True, ReconcileSucceeded]}}]
- [Progressing, *btp, {state: Processing, is: {Ready: [True, Recovered]}}]
- [Progressing, *btp, {state: Processing, is: {Ready: [False, Initialized]}}]
- [Degraded, *btp, {state: Error, is: {Ready: [False, OlderCRExists]}}]
integreatly.org/v1alpha1 Grafana:
- [Healthy, "banzaicloud/terraform-provider-k8s#65", {phase: reconciling, message: success}]
marketplace.kratix.io/v1alpha1 Data:
- [Healthy, "syntasso/kratix#116", {message: Resource requested, is: {PipelineCompleted: [True, PipelineExecutedSuccessfully]}}]
acid.zalan.do/v1 postgresql:
- [Healthy, "zalando/postgres-operator#1698", {PostgresClusterStatus: Running}]
machinelearning.seldon.io/v1 SeldonDeployment:
- [Healthy, &seldon "SeldonIO/seldon-core#223", {state: Available}]
- [Progressing, *seldon, {state: Creating}]
- [Degraded, *seldon, {state: Failed}]
resources.cattle.io/v1 Backup:
- [Healthy, "rancher/backup-restore-operator#17", {conditions: [
    {type: Reconciling, status: "False", reason: Error, lastUpdateTime: "2020-08-29T20:39:44Z"},
    {type: Uploaded, status: "True", lastUpdateTime: "2020-08-29T20:39:46Z"}]}]
k8s.keycloak.org/v2alpha1 Keycloak:
- [Degraded, "keycloak/keycloak#48720", {is: {HasErrors: True}}]
- [Progressing, "keycloak/keycloak#37220", {is: {Ready: True, RollingUpdate: [True, "", Rolling out deployment update]}}]
v1.edp.epam.com/v1 Keycloak:
- [Healthy, "epam/edp-keycloak-operator#242", {connected: true}]
projectcontour.io/v1 HTTPProxy:
- [Healthy, "projectcontour/contour#2835", {currentStatus: valid, description: valid HTTPProxy}]
machineconfiguration.openshift.io/v1 MachineConfigPool:
- [Healthy, &pools "openshift/openshift-docs#51545", {is: {Updated: True, Updating: False, Degraded: False},
   machineCount: 3, readyMachineCount: 3, updatedMachineCount: 3, degradedMachineCount: 0}]
- [Progressing, *pools, {is: {Updated: False, Updating: True, Degraded: False},
   machineCount: 3, readyMachineCount: 2, updatedMachineCount: 2, degradedMachineCount: 0}]
# The second gathering, first half: the rules were improved on these.
etcd.database.coreos.com/v1beta2 EtcdCluster:
- [Healthy, "mongodb/mongodb-enterprise-kubernetes#3", {phase: Running, size: 3, members: {ready: [a, b, c]}, is: {Available: [True, Cluster available]}}]
documentdb.io/preview DocumentDB:
- [Healthy, "documentdb/documentdb-kubernetes-operator#27", {status: Cluster in healthy state}]
yaook.cloud/v1 KeystoneDeployment:
- [Healthy, &yaook "Yaook, Custom Resource Status", {phase: Updated, is: {Converged: [True, Success], GarbageCollected: [True, Success]}}]
- [Progressing, *yaook, {phase: WaitingForDependency}]
- [Progressing, *yaook, {phase: Updating}]
- [Degraded, *yaook, {phase: BackingOff}]
- [Degraded, *yaook, {phase: InvalidConfiguration}]
operators.coreos.com/v1alpha1 Subscription:
- [Healthy, &olm "OpenShift, Viewing Operator status", {is: {CatalogSourcesUnhealthy: [False, AllCatalogSourcesHealthy]}}]
- [Progressing, *olm, {is: {CatalogSourcesUnhealthy: False, InstallPlanPending: True}}]
- [Degraded, *olm, {is: {CatalogSourcesUnhealthy: False, InstallPlanFailed: True}}]
paperclip.inc/v1alpha1 Instance:
- [Progressing, "stubbi/paperclip-operator#28", {phase: Provisioning, is: {DatabaseReady: [True, DatabaseProvisioned], ServiceReady: True}}]
mcp.x-k8s.io/v1alpha1 MCPServer:
- [Degraded, &mcp "kubernetes-sigs/mcp-lifecycle-operator#331", {is: {Ready: [False, MCPEndpointUnavailable]}}]
- [Progressing, *mcp, {is: {Ready: [False, Initializing]}}]
ray.io/v1 RayJob:
- [Progressing, &ray "ray-project/kuberay#1774", {jobStatus: RUNNING, jobDeploymentStatus: Running}]
- [Healthy, *ray, {jobStatus: SUCCEEDED, jobDeploymentStatus: Complete}]
- [Degraded, "skyhook-io/radar#880", {jobStatus: PENDING, jobDeploymentStatus: ValidationFailed}]
kubeflow.org/v1 TFJob:
- [Progressing, &tf "kubeflow/trainer#1711", {is: {Created: True, Running: True}}]
- [Healthy, *tf, {is: {Created: True, Running: False, Succeeded: True}}]
sriovnetwork.openshift.io/v1 SriovNetworkNodeState:
- [Degraded, "k8snetworkplumbingwg/sriov-network-operator#103", {syncStatus: Failed, lastSyncError: a device is locked down}]
- [Degraded, "k8snetworkplumbingwg/sriov-network-operator#306", {syncStatus: InProgress, lastSyncError: timed out}]
- [Healthy, "RHsyseng/openshift-checks#90", {syncStatus: Succeeded}]
kiali.io/v1alpha1 Kiali:
- [Healthy, "operator-framework/operator-sdk#6097", {is: {Failure: False, Running: [True, Successful, Awaiting next reconciliation], Successful: [True, Successful]}}]
- [Healthy, "operator-framework/operator-sdk#5235", {is: {Running: [True, Successful, Awaiting next reconciliation]}}]
- [Progressing, "operator-framework/operator-sdk#6560", {is: {Successful: [False, Successful, Last reconciliation succeeded]}}]
tower.ansible.com/v1alpha1 AnsibleJob:
- [Healthy, "ansible/awx-resource-operator#5", {ansibleJobResult: {status: successful}, is: {Running: [True, Successful, Awaiting next reconciliation]}}]
litmuschaos.io/v1alpha1 ChaosResult:
- [Healthy, "litmuschaos/litmus#1402", {experimentstatus: {failStep: N/A, phase: Completed, verdict: Pass}}]
- [Progressing, "litmuschaos/litmus#1724", {experimentstatus: {phase: Running, verdict: Awaited}}]
- [Degraded, "litmuschaos/litmus#1724", {experimentstatus: {phase: Completed, verdict: Fail}}]
zookeeper.pravega.io/v1beta1 ZookeeperCluster:
- [Progressing, "pravega/zookeeper-operator#139", {replicas: 3, readyReplicas: 2}]
apps.kubeblocks.io/v1alpha1 Cluster:
- [Progressing, "apecloud/kubeblocks#5018", {components: {bookies: {phase: Running, podsReady: true}, broker: {phase: Creating, podsReady: false}},
    is: {ProvisioningStarted: [True, PreCheckSucceed]}}]
# The second gathering, second half: other projects, gathered after the rules were improved on the first half.
cassandra.datastax.com/v1beta1 CassandraDatacenter:
- [Progressing, "k8ssandra/k8ssandra#1200", {cassandraOperatorProgress: Updating, is: {ScalingUp: True, Updating: True, Stopped: False, Valid: True, Initialized: True}}]
- [Healthy, "k8ssandra/k8ssandra#127", {cassandraOperatorProgress: Ready, is: {Ready: True}}]
- [Progressing, "k8ssandra/k8ssandra-operator#88", {is: {Ready: True, Initialized: True, ReplacingNodes: True}}]
medusa.k8ssandra.io/v1alpha1 MedusaBackup:
- [Healthy, "k8ssandra/k8ssandra-operator#1164", {status: SUCCESS, finishedNodes: 3, totalNodes: 3}]
replication.storage.openshift.io/v1alpha1 VolumeReplication:
- [Healthy, "csi-addons/volume-replication-operator#112", {state: Secondary, is: {Completed: [True, Demoted], Degraded: [False, Healthy], Resyncing: [False, NotResyncing]}}]
- [Degraded, "csi-addons/volume-replication-operator#43", {state: Failed}]
volsync.backube/v1alpha1 ReplicationSource:
- [Degraded, "backube/volsync#290", {is: {Synchronizing: [False, Error, a peer is the node itself]}}]
ran.openshift.io/v1alpha1 ClusterGroupUpgrade:
- [Degraded, &talm "openshift-kni/cluster-group-upgrades-operator#361", {is: {BackupSucceeded: [True, PartiallyDone, Backup failed for 2 clusters]}}]
- [Progressing, *talm, {is: {BackupSucceeded: [False, InProgress]}}]
- [Progressing, *talm, {is: {BackupSucceeded: [True, BackupCompleted], Progressing: [True, InProgress]}}]
- [Healthy, *talm, {is: {BackupSucceeded: [True, BackupCompleted], Progressing: [False, Completed]}}]
fleet.cattle.io/v1alpha1 GitRepo:
- [Degraded, "rancher/rancher#36947", {is: {Ready: [False, "", "NotReady(1) [Bundle a]; deployment.apps a/b [progressing,error] Progress deadline exceeded"]}}]
mellanox.com/v1alpha1 NicClusterPolicy:
- [Degraded, "Mellanox/network-operator#895", {appliedStates: [{name: a, state: ignore}, {name: b, state: notReady, error: failed to render objects}]}]
- [Progressing, &nic "Mellanox/network-operator#2628", {state: notReady, is: {Ready: [False, ComponentsNotReady]}}]
- [Healthy, *nic, {state: ready, appliedStates: [{name: a, state: ignore}, {name: b, state: ready}], is: {Ready: [True, AllComponentsReady]}}]
nvidia.com/v1 ClusterPolicy:
- [Progressing, "NVIDIA/gpu-operator#2665", {state: notReady}]
elasticache.services.k8s.aws/v1alpha1 ReplicationGroup:
- [Degraded, "aws-controllers-k8s/community#741", {is: {ACK.Terminal: [True, "", Too many replicas.]}}]
- [Degraded, "aws-controllers-k8s/runtime#9", {is: {ACK.Recoverable: [True, "", AccessDeniedException], ACK.ResourceSynced: Unknown}}]
- [Healthy, "aws-controllers-k8s/community#1583", {is: {ACK.ResourceSynced: True}}]
minio.min.io/v2 Tenant:
- [Degraded, "minio/operator#648", {currentState: Initialized, availableReplicas: 4, drivesOffline: 4, drivesOnline: 12, healthStatus: yellow, pools: [{state: PoolInitialized}]}]
- [Healthy, "minio/operator#2251", {currentState: Initialized, healthStatus: green, pools: [{state: PoolInitialized}]}]
operator.open-cluster-management.io/v1 ClusterManager:
- [Degraded, &ocm "open-cluster-management-io/api#325", {is: {Applied: True, HubRegistrationDegraded: True}}]
- [Healthy, *ocm, {is: {Applied: True, HubRegistrationDegraded: False}}]
core.oam.dev/v1beta1 Application:
- [Degraded, "kubevela/kubevela#7233", {status: workflowFailed, workflow: {steps: [{phase: failed}]}}]
- [Degraded, "kubevela/kubevela#4293", {status: workflowTerminated, services: [{healthy: true, message: "Ready:1/1"}]}]
- [Progressing, "kubevela/kubevela#7045", {status: runningWorkflow, workflow: {finished: false, suspend: false, terminated: false, steps: [{phase: running, message: wait healthy}]}}]
- [Healthy, "kubevela/kubevela#1454", {status: running, services: [{healthy: true}]}]
k8up.io/v1 Backup:
- [Progressing, &k8up "K8up, Status and Conditions", {is: {Ready: [True, Ready], Progressing: [True, Started]}}]
- [Healthy, *k8up, {is: {Ready: [True, Ready], Progressing: [False, Finished], Completed: [True, Succeeded], PreBackupPodsReady: [True, NoPreBackupPodsFound]}}]
- [Degraded, *k8up, {is: {Ready: [True, Ready], Progressing: [False, Finished], Completed: [True, Failed]}}]
kannika.io/v1alpha Restore:
- [Progressing, &kannika "Kannika, Restore Lifecycle", {message: Restoring}]
- [Degraded, *kannika, {message: Interrupted}]
- [Healthy, *kannika, {message: Done}]
