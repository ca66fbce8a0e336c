"""A proxy on loopback that counts what it passes down, and can limit rate and add delay."""

from __future__ import annotations

import asyncio
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

_CHUNK = 1 << 16


class Link:
    """All connections share the rate. Each direction, and opening a connection, take their share of the delay."""

    def __init__(self, bits_per_second: float = float("inf"), round_trip: float = 0) -> None:
        self.received = 0
        self._seconds_per_byte, self._round_trip = 8 / bits_per_second, round_trip
        self._free_at = 0.0
        loop = asyncio.new_event_loop()
        self._server = loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0))
        url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self.env = {"https_proxy": url, "http_proxy": url, "no_proxy": "", "NO_PROXY": ""}
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _serve(self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        head = await client.readuntil(b"\r\n\r\n")
        method, target = head.decode().split()[:2]
        address = urlsplit(f"//{target}" if method == "CONNECT" else target)
        server, to_server = await asyncio.open_connection(address.hostname, address.port or 80)
        await asyncio.sleep(self._round_trip)
        if method == "CONNECT":
            to_client.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            to_server.write(head)
        await asyncio.gather(self._pass(client, to_server, False), self._pass(server, to_client, True))

    async def _pass(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter, is_down: bool) -> None:
        queue: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(32)

        async def deliver() -> None:
            while (item := await queue.get())[1]:
                await asyncio.sleep(item[0] - time.monotonic())
                with suppress(OSError):
                    sink.write(item[1])
                    await sink.drain()
            sink.close()

        delivering = asyncio.create_task(deliver())
        with suppress(OSError):
            while not sink.is_closing() and (data := await source.read(_CHUNK)):
                sent = time.monotonic()
                if is_down:
                    self.received += len(data)
                    sent = self._free_at = max(self._free_at, sent) + len(data) * self._seconds_per_byte
                await queue.put((sent + self._round_trip / 2, data))
                await asyncio.sleep(sent - time.monotonic() - 0.01)
        await queue.put((0, b""))
        await delivering
