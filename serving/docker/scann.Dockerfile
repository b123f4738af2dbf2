# TF Serving compiled with ScaNN's ops. This recipe has never been built: expect to adjust it.
# From the repository root:
#   docker build -f serving/docker/scann.Dockerfile --target cpu -t tfseqrec-scann serving
#   docker build -f serving/docker/scann.Dockerfile --target cuda -t tfseqrec-scann-cuda serving
# The CUDA server runs the networks on the GPU; ScaNN has only CPU kernels, so search stays there.
ARG VERSION=2.20.0

FROM alpine/git AS scann-source
# Give the commit of the ScaNN release that wrote your index.
ARG SCANN_COMMIT=master
WORKDIR /source
RUN git init . \
 && git remote add origin https://github.com/google-research/google-research.git \
 && git sparse-checkout set scann \
 && git fetch --depth=1 --filter=blob:none origin "${SCANN_COMMIT}" \
 && git checkout FETCH_HEAD

FROM tensorflow/serving:${VERSION}-devel AS cpu-build
COPY --from=scann-source /source/scann /scann
COPY docker/build_with_scann.sh /
RUN bash /build_with_scann.sh

FROM tensorflow/serving:${VERSION}-devel-gpu AS cuda-build
COPY --from=scann-source /source/scann /scann
COPY docker/build_with_scann.sh /
RUN bash /build_with_scann.sh --config=cuda_clang

FROM tensorflow/serving:${VERSION}-gpu AS cuda
COPY --from=cuda-build /tensorflow_model_server /usr/bin/
COPY config /config
USER 65534:65534
EXPOSE 8500 8501
ENTRYPOINT ["tensorflow_model_server", "--port=8500", "--rest_api_port=8501"]
CMD ["--model_config_file=/config/models.config", "--monitoring_config_file=/config/monitoring.config"]

FROM tensorflow/serving:${VERSION} AS cpu
COPY --from=cpu-build /tensorflow_model_server /usr/bin/
COPY config /config
USER 65534:65534
EXPOSE 8500 8501
ENTRYPOINT ["tensorflow_model_server", "--port=8500", "--rest_api_port=8501"]
CMD ["--model_config_file=/config/models.config", "--monitoring_config_file=/config/monitoring.config"]
