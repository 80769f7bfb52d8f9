"""The yardstick: a FastAPI route that does nothing, on the same loop and parser as the lab."""

import sys

import uvicorn
from fastapi import FastAPI

app = FastAPI()


@app.post("/{path:path}")
async def bare() -> dict[str, bool]:
    return {"ok": True}


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]), log_level="warning", access_log=False)
