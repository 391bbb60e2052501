image:
  # Build it with deploy/Dockerfile, and push it where your nodes can pull it.
  repository: skillet
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# The callers, as `skillet token` writes them. They hold only token hashes, and a change needs no restart.
callers: {}
# Instead of `callers`: the name of a Secret with the key callers.yaml.
callersSecret: ""
# Instead of either: lets anyone who can reach a router do anything.
allowUnauthenticated: false

# A Secret with ca.crt: a private authority that routers and workers trust beside the public ones,
# for skills' HTTPS, databases, LLMs, the webhook, Qdrant and the collector.
caSecret: ""

# The key that encrypts end users' tokens while their calls wait. It is generated at install, and kept across upgrades.
# Set it if you render the chart without a cluster, or it changes with each render. To rotate it, give one key on each
# line, as docs/guides/user-tokens.md describes.
credentialKey: ""
# Instead of `credentialKey`: the name of a Secret with the key credential.key.
credentialKeySecret: ""

# Lets operators inject faults with `skillet drill`.
allowFaults: false

router:
  replicas: 2
  # A Secret with tls.crt and tls.key. A renewal needs no restart.
  tlsSecret: ""
  # A Secret with ca.crt. Every client then needs a certificate from that authority.
  clientCaSecret: ""
  service: {type: ClusterIP, annotations: {}}
  # With a host, an Ingress exposes /mcp and /v1 there. It needs callers, and a Secret with the host's certificate.
  ingress: {host: "", tlsSecret: "", className: "", annotations: {}}
  # At /mcp: patterns of the skills that are also tools of their own, and how long a tool waits for its result.
  mcp: {expose: [], timeout: 4s}
  # Each router keeps the embedding model on a volume, and downloads it once.
  modelCache: {persistent: true, size: 2Gi, storageClass: ""}
  # Instead of the cache: a volume that holds a model's folder, such as {persistentVolumeClaim: {claimName: model}}
  modelVolume: {}
  # Where people reach the console, such as https://skillet.example.com. The webhook's links start with it.
  publicUrl: ""
  # Extra flags, such as [--min-soak, 10m], and variables, such as SKILLET_WEBHOOK_SECRET from a Secret.
  args: []
  env: []
  # Extra rules for the routers' network policy, such as for a webhook or an LLM inside your network.
  egress: []
  resources: {requests: {cpu: 500m, memory: 768Mi}, limits: {memory: 2Gi}}
  nodeSelector: {}
  tolerations: []

# Worker pools, named as in the `pool` key of skills' manifests. Each pool can set any key of poolDefaults.
pools:
  default: {}

poolDefaults:
  # With keda.enabled, this is the minimum, and may be 0. Publishing needs a worker of any pool, so keep at least
  # one.
  replicas: 1
  maxReplicas: 10
  concurrency: 16
  # Limits for one run. docs/guides/operations.md says how to derive the memory limit and cacheSize from these and
  # `concurrency`.
  maxMemory: 128MiB
  maxScratch: 128MiB
  # How long a stopping worker waits for its calls. The default covers a skill's longest timeout.
  drainSeconds: 3630
  cacheSize: 8Gi
  grants:
    http: []        # [https://api.example.com]
    networks: []    # [10.0.0.0/8], for origins and databases at private addresses
    secrets: {}     # {API_KEY: {name: a-secret, key: a-key}}
    # With tlsSecret, the URL can name /etc/skillet/grants/tls/shop/tls.crt and tls.key as its sslcert and sslkey.
    databases: {}   # {shop: {name: a-secret, key: url, tlsSecret: optional}}
    volumes: {}     # {docs: {writable: false, source: {persistentVolumeClaim: {claimName: docs}}}}
    # A Secret's key with the pool's MCP servers, as `mcpServers` JSON. The chart cannot read the Secret, so `origins`
    # tells the network policy where those servers are, and what the servers that run as commands reach.
    mcp: {}         # {name: a-secret, key: mcp.json, origins: [https://mcp.example.com]}
  # In place of the chart's image: one that is built on it, such as with the commands of the pool's MCP servers.
  image: ""
  args: []
  env: []
  egress: []
  resources: {requests: {cpu: "1", memory: 1Gi}, limits: {memory: 8Gi}}
  nodeSelector: {}
  tolerations: []
  # A sandboxed container runtime, such as gvisor, for defence in depth.
  runtimeClassName: ""

keda:
  # Needs KEDA 2.17 or later in the cluster.
  enabled: false
  namespace: keda
  pollingInterval: 5
  cooldownPeriod: 300

nats:
  # The URL of your own NATS cluster, in place of the chart's. That cluster needs `sync_interval: always`.
  url: ""
  # For your own cluster: a Secret with the key nats.creds, its monitoring address (for routers and KEDA), and its
  # account (for KEDA).
  credsSecret: ""
  monitoringEndpoint: ""
  account: $G
  # A Secret with ca.crt. For the chart's cluster also tls.crt and tls.key, for *.RELEASE-nats.NAMESPACE.svc.
  tlsSecret: ""
  # Generated at install. Set it if you render the chart without a cluster, or it changes with each render.
  password: ""
  image: nats:2.15-alpine
  replicas: 3
  storage: {size: 20Gi, storageClass: ""}
  resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 4Gi}}
  nodeSelector: {}
  tolerations: []

qdrant:
  # Your own server's gRPC address, in place of the chart's.
  url: ""
  # For your own server: a Secret with the key api-key.
  keySecret: ""
  # Generated at install, like nats.password.
  apiKey: ""
  image: qdrant/qdrant:v1.18.0-unprivileged
  storage: {size: 2Gi, storageClass: ""}
  resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
  nodeSelector: {}
  tolerations: []

telemetry:
  # An OTLP receiver, such as http://collector.monitoring.svc:4317.
  otlp: ""
  traceData: false
  logFormat: json
  # A PodMonitor, and alerts.yaml as a PrometheusRule, with these labels. Needs the Prometheus Operator.
  prometheusOperator: false
  labels: {}

networkPolicy:
  enabled: true
  # Who may reach the routers, and who may scrape metrics. The default is every pod in the cluster.
  clients: [{namespaceSelector: {}}]
  scrapers: [{namespaceSelector: {}}]
