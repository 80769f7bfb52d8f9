import os
import sys
from typing import Annotated

import typer

from .common import say

DEFAULT_PORT = 9910
SHORT_KEY = 16
PortOption = Annotated[int, typer.Option(min=1, max=65535, help="The port to serve on.")]


def serve(
    port: PortOption = DEFAULT_PORT,
    policies_only: Annotated[
        bool, typer.Option("--policies-only", help="Only answer calls to policies: no page, Gradio or other models.")
    ] = False,
) -> None:
    """Serve the lab in the browser, over HTTP and through Gradio."""
    from ..settings import load_settings
    from ..web import server

    settings = load_settings()

    def announce(url: str) -> None:
        what = "serves its policies" if policies_only else "is"
        say(f"DecisionLab {what} at {url}  (Ctrl-C stops it)", "bold")
        if settings.dlab_key and len(settings.dlab_key) < SHORT_KEY:
            say(f"DLAB_KEY has fewer than {SHORT_KEY} characters, so it could be guessed.", "yellow")
        if settings.reachable and not settings.dlab_key:
            say("Others can reach this lab, so everyone is a visitor. Set DLAB_KEY to train, deploy and keep runs.")
            if not (settings.dlab_policy_key or "policies" in settings.dlab_open):
                say("Its policies answer nobody until you set a key, or DLAB_OPEN=policies.", "yellow")

    server.serve(settings, port, announce, policies_only)
    # A load or a forward pass cannot be interrupted, and all that is stored survives a kill, so do not wait.
    sys.stdout.flush()
    os._exit(0)
