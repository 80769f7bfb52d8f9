"""Models behind a server: the HTTP client, chat models and System One."""
