# Stock TF Serving, for exports made with --index=exact. From the repository root:
#   docker build -f serving/docker/stock.Dockerfile -t tfseqrec-stock-gpu serving
# Add --build-arg TAG=2.20.0 for the CPU image.
ARG TAG=2.20.0-gpu
FROM tensorflow/serving:${TAG}
COPY config /config
USER 65534:65534
EXPOSE 8500 8501
ENTRYPOINT ["tensorflow_model_server", "--port=8500", "--rest_api_port=8501"]
CMD ["--model_config_file=/config/models.config", "--monitoring_config_file=/config/monitoring.config"]
