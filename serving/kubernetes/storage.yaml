# Training writes here with --export_dir; every server pod reads it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tfseqrec-exports
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 20Gi}
