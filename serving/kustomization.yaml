# kubectl apply -k serving
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/deployment.yaml
  - kubernetes/service.yaml
  - kubernetes/scaling.yaml
  - kubernetes/storage.yaml
images:
  # Any image from docker/ fits: they take the same flags.
  - {name: tfseqrec-server, newName: tfseqrec-embedded, newTag: "0.4.0"}
configMapGenerator:
  # Its name carries a hash, so editing a config rolls out new pods.
  - name: tfseqrec-config
    files:
      - models.config=config/canary.config
      - config/batching.config
      - config/monitoring.config
# For a GPU image:
# patches:
#   - {path: kubernetes/gpu.patch.json, target: {kind: Deployment, name: tfseqrec}}
