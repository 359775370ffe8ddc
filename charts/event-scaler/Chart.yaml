apiVersion: v2
name: event-scaler
description: An event-driven autoscaler for Kubernetes that reads KEDA's manifests
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [autoscaling, keda, kafka, rabbitmq, azure-servicebus, sqs, nats, redis, postgresql, prometheus, cron]
annotations:
  licenses: Apache-2.0
