# CPU:   docker build -f docker/Dockerfile -t aspectual:cpu .
# CUDA:  docker build -f docker/Dockerfile -t aspectual:cuda --build-arg FLAVOUR=cuda .
# torch's wheels bring the CUDA libraries, so both images share one base.
ARG FLAVOUR=cpu

FROM python:3.14-slim AS base
RUN python -m venv /opt/aspectual && pip install --no-cache-dir uv
ENV VIRTUAL_ENV=/opt/aspectual PATH=/opt/aspectual/bin:$PATH UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY client client
COPY server server

FROM base AS cpu
RUN uv pip install --torch-backend=cpu '.[server]'
ENV ASPECTUAL_DEVICE=cpu

FROM base AS cuda
RUN uv pip install '.[cuda13]'
ENV ASPECTUAL_DEVICE=cuda NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM ${FLAVOUR}
RUN useradd --uid 10001 --create-home aspectual && install -d -o aspectual /models
USER 10001
WORKDIR /home/aspectual
# The server rejects this address until it is given a token or mutual TLS.
ENV ASPECTUAL_HOST=0.0.0.0 ASPECTUAL_METRICS_PORT=9464 ASPECTUAL_CACHE_DIR=/models HF_HOME=/models/hub
VOLUME /models
EXPOSE 50051 9464
# The first start downloads and converts the model. The metrics port answers under TLS too.
HEALTHCHECK --interval=15s --start-period=10m CMD ["python", "-c", \
  "import os, urllib.request as web; web.urlopen(f'http://127.0.0.1:{os.environ[\"ASPECTUAL_METRICS_PORT\"]}/ready', timeout=5)"]
ENTRYPOINT ["aspectual", "serve"]
