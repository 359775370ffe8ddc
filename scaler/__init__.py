"""An event-driven autoscaler for Kubernetes that reads KEDA's manifests."""

__version__ = "0.1.0"
