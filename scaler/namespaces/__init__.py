"""What triggers may read of the cluster, each in its own namespace."""
