apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tfseqrec
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: tfseqrec}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 50}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tfseqrec
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: tfseqrec}
