"""The HTTP API, its guards, and the Gradio front."""
