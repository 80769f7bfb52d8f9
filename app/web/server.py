"""Starting and stopping the server."""

import os
import socket
import time
from collections.abc import Callable

from ..errors import LabError
from ..lab import Lab
from ..settings import Settings
from .context import Context


def serve(settings: Settings, port: int | None, announce: Callable[[str], None]) -> None:
    """Serve until Ctrl-C. Without a port, as on a Space, the address is Gradio's own."""
    address = (settings.dlab_listen or settings.dlab_bind) if port else None
    if address and port:
        _check_free(address, port)
    lab = _zero_gpu_lab(settings) if settings.spaces_zero_gpu else Lab(settings)
    context = Context(lab)

    from .front import Front  # seconds of imports, so only after the checks that can refuse at once

    front = Front(context)
    loader = lab.schedule([] if settings.spaces_zero_gpu else settings.load_order or lab.order)
    _, url, _ = front.launch(
        server_name=f"[{address}]" if address and ":" in address else address,
        server_port=port,
        share=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        run_history=False,
        num_workers=0,
        state_session_capacity=100,
        prevent_thread_lock=True,
        quiet=True,
        _frontend=False,
    )
    blocks = front.get_blocks()
    blocks._queue.max_size = None  # ZeroGPU's default is one waiting call; the lab has its own limit
    blocks.server.config.ws_max_size = settings.max_body_bytes
    announce(f"http://localhost:{port}" if address in ("127.0.0.1", "0.0.0.0") else url.rstrip("/"))
    loader.start()  # only now, or importing torch would hold the page back
    while True:
        time.sleep(3600)


def _zero_gpu_lab(settings: Settings) -> Lab:
    from .zerogpu import ZeroGpuLab

    lab = ZeroGpuLab(settings)
    lab.load()  # the platform takes over the weights at launch
    return lab


def _check_free(address: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        socket.create_server((address, port), family=family).close()
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise LabError(f"Cannot listen on {address}:{port}: {reason}. Choose another --port or DLAB_BIND.") from None
