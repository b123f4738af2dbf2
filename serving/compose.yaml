# Serves saved_models/ on this machine's loopback. Start one service:
#   docker compose -f serving/compose.yaml up --build embedded
x-server: &server
  ports: ["127.0.0.1:8500:8500", "127.0.0.1:8501:8501"]
  volumes:
    - ${EXPORT_DIR:-../saved_models}:/models/default:ro
    - ./config:/config:ro
  restart: unless-stopped

x-gpu-server: &gpu-server
  <<: *server
  command:
    - --model_config_file=/config/models.config
    - --monitoring_config_file=/config/monitoring.config
    - --enable_batching
    - --batching_parameters_file=/config/batching.config
  deploy:
    resources:
      reservations:
        devices:
          - {driver: nvidia, count: 1, capabilities: [gpu]}

services:
  embedded:
    <<: *server
    profiles: [embedded]
    build: {context: .., dockerfile: serving/docker/embedded.Dockerfile}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:8501/v1/models/default/metadata")
      start_period: 60s

  stock-gpu:
    <<: *gpu-server
    profiles: [stock-gpu]
    build: {context: ., dockerfile: docker/stock.Dockerfile}

  scann:
    <<: *server
    profiles: [scann]
    build: {context: ., dockerfile: docker/scann.Dockerfile, target: cpu}

  scann-cuda:
    <<: *gpu-server
    profiles: [scann-cuda]
    build: {context: ., dockerfile: docker/scann.Dockerfile, target: cuda}
