# docs/operate/deployment.md explains these values.

image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

fullnameOverride: ""

# The cluster's name on every page and in history. History is filed under it, so choose it once.
cluster: ""
# Further clusters: contexts of a kubeconfig, which a Secret holds under the key "config".
clusters:
  existingSecret: ""
  contexts: []
# What to show: plural.group (deployments.apps), a core plural (pods), *.group, or "@workloads" for the
# built-in kinds that causes are found in, and the policies around them.
kinds:
  - greetings.k8s.test.io
# Those of them that pages may write, by name. [] makes the dashboard read-only.
editableKinds:
  - greetings.k8s.test.io
# "metadata" shows the names of Secrets' keys and when they were written. RBAC has no verb for metadata alone,
# so web's account may then read every Secret in full, and so may whoever takes over its Pod.
secrets: "off"
logs:
  # Grants get on pods/log to web, and to the viewer and editor roles. Logs may hold secrets.
  enabled: false
writers:
  # An admission webhook that hears who writes `kinds`, so that changes name people. It never refuses a write.
  enabled: false
# Namespaced mode: work in these namespaces only, with Roles and no ClusterRole.
namespaces: []
# Health by declaration, such as widgets.example.com: {path: status.phase, Ready: [Up], Failed: [Down]}
health: {}
# Rules for kinds in CEL, like Flux's healthCheckExprs: a list of apiVersion, kind, inProgress, failed and current.
healthRules: []
# text or json
logFormat: text

history:
  days: 30
  revisions: 200
  auditDays: 400
  # The most megabytes that history may take; 0 for no limit. Default: 80% of the volume that the chart
  # makes, and no limit with PostgreSQL, an existingClaim or no persistence.
  maxMB: null
  # Kinds to keep no history of.
  skipKinds: []
  # Paths whose values are never stored. "default" stands for the environment values of containers.
  redact: [default]

crd:
  install: true
admissionPolicy:
  # Confines the controller to the ConfigMaps of Greetings.
  enabled: true

# The address in people's browsers. Default: made of the Ingress's TLS, host and path.
url: ""
# Addresses or ranges of the ingress's pods. Only their X-Forwarded headers count.
trustedProxies: []
# "[::]" for pods that have IPv6 addresses.
bindAddress: 0.0.0.0

service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  path: /
  # Added to the chart's own, which raises ingress-nginx's limit on a body to the dashboard's 16 MB.
  annotations: {}
  tls:
    enabled: true
    # Empty: the ingress controller's default certificate.
    secretName: ""

signin:
  tokens: true
  # Members get the review pages. Write groups as Kubernetes sees them, such as oidc:auditors.
  staffGroups: []
  oidc:
    issuer: ""
    clientId: ""
    clientSecret:
      existingSecret: ""
      key: client-secret
    scopes: [openid, email, profile]
    # Further parameters of the sign-in request. Google needs {access_type: offline, prompt: consent}.
    authParams: {}
    usernameClaim: email
    groupsClaim: groups
    # "-" for none.
    prefix: "oidc:"
  # An authenticating proxy, such as oauth2-proxy. Whatever connects from these addresses can sign in as anyone.
  proxy:
    addresses: []
    userHeader: X-Forwarded-User
    # Name it, as X-Forwarded-Groups, only if the proxy always replaces it. "-" is none, as for the prefix.
    groupsHeader: "-"
    prefix: "proxy:"

# PEM certificates in a ConfigMap, and the servers that must have one of them as their authority.
privateCA:
  configMap: ""
  key: ca.crt
  oidc: true
  database: false

# A Secret that holds postgres://user:password@host:5432/name. Without one: SQLite on a volume.
database:
  existingSecret: ""
  key: url

# Required with PostgreSQL. Without it, the dashboard makes a key and keeps it on its volume.
secretKey:
  existingSecret: ""
  key: secret-key

# A Secret that holds Apprise URLs, separated by white space. docs/automate/notifications.md explains them.
notifications:
  existingSecret: ""
  key: urls

# SQLite's volume. Without it, accounts and history end with the pod.
persistence:
  enabled: true
  existingClaim: ""
  storageClass: ""
  size: 5Gi

web:
  # More than one needs PostgreSQL.
  replicas: 1
  # For about 20,000 Pods; see Sizing in docs/operate/operations.md.
  resources:
    requests: {cpu: 100m, memory: 384Mi}
    limits: {memory: 1Gi}
  extraEnv: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Default: replicas prefer different nodes.
  topologySpreadConstraints: []
  priorityClassName: ""

controller:
  # One leads and the others stand by.
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  extraEnv: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""

# For both web and controller.
extraEnv: []

# Where the platform assigns users, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

probes:
  # Migrations run within the start-up probe's ten minutes.
  startup: {periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 300}
  readiness: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}
  liveness: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}

disruptionBudget:
  enabled: true

metrics:
  enabled: true
  # These two need the Prometheus Operator.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}

# "from" and "to" are lists of NetworkPolicy peers. An empty list means anyone, on those ports only.
networkPolicy:
  enabled: false
  ingress: {from: []}
  metrics: {from: []}
  writers: {from: []}
  dns: {to: [], ports: [53]}
  apiServer: {to: [], ports: [443, 6443]}
  database: {to: [], ports: [5432]}
  clusters: {to: [], ports: [443, 6443]}
  identityProvider: {to: [], ports: [443]}
  notifications: {to: [], ports: [443, 465, 587]}
