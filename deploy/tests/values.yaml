# Every part of the chart that can be run here. There is no network for the model, and no Qdrant.
allowFaults: true
caSecret: certificates
router:
  replicas: 1
  tlsSecret: certificates
  clientCaSecret: certificates
  args: [--model, none]
  mcp: {expose: ["aud*"], timeout: 50s}
  modelVolume: {persistentVolumeClaim: {claimName: model}}
nats: {tlsSecret: certificates}
keda: {enabled: true}
telemetry: {otlp: "http://127.0.0.1:4317", prometheusOperator: true}
pools:
  back_office:
    replicas: 0
    concurrency: 4
    grants:
      http:
        - https://api.example.com
        - http://legacy.example.com:8080
        - http://ledger:8080
        - https://crm.example.com=http://crm.sales.svc.cluster.local
      networks: [10.1.0.0/16, 10.2.0.7]
      secrets: {API_KEY: {name: grants, key: api-key}}
      databases: {shop: {name: grants, key: shop, tlsSecret: certificates}}
      mcp: {name: grants, key: mcp, origins: ["https://mcp.example.com:8443", http://tools.agents.svc/mcp]}
      volumes:
        shared_files: {writable: true, source: {emptyDir: {}}}
        archive: {source: {persistentVolumeClaim: {claimName: archive}}}
