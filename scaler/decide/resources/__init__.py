"""The HPA's rules for CPU and memory, as of Kubernetes 1.34. Amounts are thousandths of a core or a byte."""
