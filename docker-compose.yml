services:
  decisionlab:
    image: decisionlab
    container_name: DecisionLab
    build:
      context: .
      args:
        TORCH_INDEX_URL: ${TORCH_INDEX_URL:-https://download.pytorch.org/whl/cpu}
    ports:
      - "${DLAB_BIND:-127.0.0.1}:9910:9910"
    env_file:
      - path: .env
        required: false
    environment:
      DLAB_BIND: ${DLAB_BIND:-127.0.0.1}
      # Places inside the container, whatever .env says about the host.
      DLAB_DATA: /data/runs
      MODELS_DIR: /models
      MODELS_FILE: /models/models.toml
    volumes:
      - decisionlab-hf:/data/hf
      - decisionlab-runs:/data/runs
      - ./models:/models:ro
    init: true
    stop_grace_period: 30s
    restart: unless-stopped
    # For an NVIDIA GPU, set TORCH_INDEX_URL to CUDA wheels, build again, and uncomment:
    # deploy:
    #   resources:
    #     reservations:
    #       devices:
    #         - driver: nvidia
    #           count: 1
    #           capabilities: [gpu]

volumes:
  decisionlab-hf:
    name: decisionlab-hf
  decisionlab-runs:
    name: decisionlab-runs
