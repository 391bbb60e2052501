apiVersion: v2
name: skillet
description: Routers and worker pools of Skillet, with NATS and Qdrant
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
