# No image is published: build the Dockerfile, and name the result here.
image: localhost/pratique:0.1.0
# Pins that image, such as sha256:0a1b… A tag is then only for people to read.
imageDigest: ""
# By default as Kubernetes chooses: IfNotPresent, or Always for the tag "latest".
imagePullPolicy: ""
imagePullSecrets: []

## What Pratique does. The pods, the webhook rules and the RBAC change together.

features:
  - preflight
  - replication
  - restarts
  - ports
  - status
  - apps
  - clusters
  - stamps
# The kinds that can be replicated, in full: PLURAL[.GROUP].
replicateKinds:
  - configmaps
  - secrets
# With "warn", a write is refused only for lack of rights.
enforcement: deny
# The namespaces that the webhook and the controller keep out of, by name.
excludeNamespaces: []
# More label and annotation keys that are not copied; * matches anything.
excludeKeys: []
# What other clusters call this one.
clusterName: local
clusterDomain: cluster.local

## What is installed beside the pods.

# Install and upgrade the CRDs of those features. Uninstalling always leaves them.
crds: true
# Have cert-manager issue the certificate.
certManager: false
# Answer only callers with a certificate from this authority, given as PEM.
clientCA: ""
# The groups that may read the settings above, as commands do. On GKE, system:authenticated is left out.
settingsReaders: [system:authenticated]
# A FlowSchema and a priority level for each of the two accounts.
flowControl: true
networkPolicy:
  enabled: true
  # The peers that may send reviews. Any, if empty.
  webhookFrom: []
  # The peers that may read metrics. Any, if empty.
  metricsFrom:
    - namespaceSelector: {}
# A ServiceMonitor, alert rules and a Grafana dashboard, for the Prometheus operator.
monitoring: false
# Labels by which Prometheus and Grafana select those.
monitoringLabels: {}
# Where your team reads docs/reference/alerts.md. Each alert links to its section.
runbookURL: ""
# Labels for every object but the CRDs, and for the pods.
commonLabels: {}

## The pods of both Deployments. Each of these can also be set under `webhook` or `controller`.

# With one, opted-in writes fail whenever the webhook's node does.
replicas: 2
resources:
  requests:
    cpu: 100m
    memory: 192Mi
  limits:
    cpu: "2"
    memory: 512Mi
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# One that has no labelSelector gets that of its Deployment.
topologySpreadConstraints:
  - { topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway }
  - { topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway }
priorityClassName: ""
podDisruptionBudget:
  enabled: true
  # minAvailable, if you set it, takes the place of this.
  maxUnavailable: 1
podLabels: {}
podAnnotations: {}
serviceAccount:
  labels: {}
  annotations: {}
# Any user ID will do. The image's own is 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
# More flags for pratique serve, but not its ports.
extraArgs: []
extraEnv: []
# For files that extraArgs name.
extraVolumes: []
extraVolumeMounts: []

## One Deployment alone. A map is merged into the one above, an extra… list is added to it, and all else replaces it.

webhook:
  # For an API server that cannot reach pods. It takes a node for each replica, with these two ports free.
  hostNetwork: false
  port: 8443
  metricsPort: 8080

controller: {}
