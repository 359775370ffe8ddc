ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /source
COPY . .
# The environment gets no pip of its own. Bytecode is compiled here, since a pod's filesystem is read-only.
RUN python -m venv --without-pip /opt/event-scaler \
 && pip --python /opt/event-scaler/bin/python install --no-cache-dir --constraint .ci/constraints.txt '.[all]'

FROM ${BASE}
LABEL org.opencontainers.image.title=event-scaler org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /opt/event-scaler /opt/event-scaler
ENV PATH=/opt/event-scaler/bin:$PATH
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["scaler"]
CMD ["run", "--listen=0.0.0.0:8080"]
