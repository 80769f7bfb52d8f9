FROM python:3.12-slim

# CPU wheels by default. For an NVIDIA GPU, use https://download.pytorch.org/whl/cu130.
ARG TORCH_INDEX_URL=https://download.pytorch.org/whl/cpu
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1

WORKDIR /opt/decisionlab
COPY constraints.txt requirements.txt requirements-container.txt ./
RUN pip install -c constraints.txt --no-deps --index-url "$TORCH_INDEX_URL" torch
RUN pip install -c constraints.txt -r requirements-container.txt

COPY . .
RUN pip install --no-deps -e . && pip check && python -m compileall -q app

RUN useradd --create-home --uid 1000 lab && mkdir -p /data/hf /data/runs /models && chown -R lab /data
USER lab

# From inside, the lab cannot see where its port is published, so it counts as shared unless DLAB_BIND says otherwise.
ENV HF_HOME=/data/hf DLAB_DATA=/data/runs MODELS_DIR=/models MODELS_FILE=/models/models.toml \
    DLAB_LISTEN=0.0.0.0 DLAB_BIND=0.0.0.0
EXPOSE 9910
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9910/api/health', timeout=4)"]
CMD ["decisionlab", "serve"]
