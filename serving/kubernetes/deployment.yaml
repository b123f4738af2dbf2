apiVersion: apps/v1
kind: Deployment
metadata:
  name: tfseqrec
spec:
  selector:
    matchLabels: {app: tfseqrec}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app: tfseqrec}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /monitoring/prometheus/metrics
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true}
      containers:
        - name: server
          image: tfseqrec-server
          args:
            - --model_config_file=/config/models.config
            - --monitoring_config_file=/config/monitoring.config
            - --allow_version_labels_for_unavailable_models
            # Clients reconnect now and then, so that new pods get a share of the traffic.
            - --grpc_channel_arguments=grpc.max_connection_age_ms=60000
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: rest, containerPort: 8501}
          # The ports open only when the model is loaded and warm.
          startupProbe:
            tcpSocket: {port: rest}
            periodSeconds: 2
            failureThreshold: 150
          # Metadata needs a loaded version; the status URL answers 200 even with none.
          readinessProbe:
            httpGet: {path: /v1/models/default/metadata, port: rest}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /v1/models/default, port: rest}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # Keeps serving until the Service has stopped sending requests here.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            # Memory must hold two versions during a swap.
            requests: {cpu: "2", memory: 3Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: exports, mountPath: /models/default, readOnly: true}
            - {name: config, mountPath: /config, readOnly: true}
      volumes:
        - name: exports
          persistentVolumeClaim: {claimName: tfseqrec-exports, readOnly: true}
        - name: config
          configMap: {name: tfseqrec-config}
