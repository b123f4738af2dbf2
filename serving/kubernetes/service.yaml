# Reachable only inside the cluster: the server does not authenticate its callers.
apiVersion: v1
kind: Service
metadata:
  name: tfseqrec
spec:
  selector: {app: tfseqrec}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: rest, port: 8501, targetPort: rest, appProtocol: http}
