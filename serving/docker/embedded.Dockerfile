# The embedded server, which serves ScaNN exports with nothing to compile. From the repository root:
#   docker build -f serving/docker/embedded.Dockerfile -t tfseqrec-embedded .
FROM python:3.11-slim
COPY setup.cfg pyproject.toml README.md /source/
COPY tfseqrec /source/tfseqrec
RUN pip install --no-cache-dir /source
COPY serving/config /config
USER 65534:65534
EXPOSE 8500 8501
ENTRYPOINT ["python", "-m", "tfseqrec.serve", "--host=0.0.0.0", "--port=8500", "--rest_api_port=8501"]
CMD ["--model_config_file=/config/models.config", "--monitoring_config_file=/config/monitoring.config"]
