"""Holds part of a caller's budget in Weir while a call runs, and settles it however the call ends."""

import asyncio
import logging
import os
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import httpx

RETRY_PAUSES_SECONDS = (0, 0.5, 2)

log = logging.getLogger(__name__)
weir = httpx.AsyncClient(
    base_url=os.environ.get("WEIR_URL", "http://127.0.0.1:3000"),
    headers={"authorization": f"Bearer {os.environ['WEIR_TOKEN']}"},
    timeout=10,
)


@dataclass
class RefusedError(Exception):
    """The answer to give the caller instead."""

    status: int
    headers: dict[str, str]
    body: str


@dataclass
class Hold:
    headers: dict[str, str]
    # What the call really used, as fields of an event. Left empty, the hold is released.
    used: dict[str, str | int] = field(default_factory=dict)


@asynccontextmanager
async def hold(caller: dict[str, str], tool: str, usd: str) -> AsyncIterator[Hold]:
    try:
        decision = await _post("/v1/check", {**caller, "tool": tool, "hold": {"usd": usd}})
    except httpx.HTTPError as error:
        log.exception("Weir did not decide")
        raise RefusedError(503, {"content-type": "application/json"}, '{"error":"Service Unavailable"}') from error
    if not decision["allowed"]:
        raise RefusedError(decision["status"], decision["headers"], decision["body"])

    held = Hold(decision["headers"])
    try:
        yield held
    finally:
        # A call that only an `observe` token let through has no hold.
        event = {**caller, "id": str(uuid.uuid4()), "tool": tool, "hold": decision.get("hold")}
        # Shielded, so that a cancelled request is settled too.
        await asyncio.shield(_settle(event | (held.used or {"usd": "0"})))


async def _settle(event: dict[str, Any]) -> None:
    """A retry is safe: Weir counts an event's id once."""
    for pause in RETRY_PAUSES_SECONDS:
        await asyncio.sleep(pause)
        try:
            receipt = await _post("/v1/events", event)
        except httpx.HTTPError:
            continue
        for rejection in receipt["rejected"]:
            log.error("Weir rejected event %s: %s", event["id"], rejection["error"])
        return
    log.error("event %s did not reach Weir; its hold will lapse", event["id"])


async def _post(path: str, body: dict[str, Any]) -> Any:
    return (await weir.post(path, json=body)).raise_for_status().json()
