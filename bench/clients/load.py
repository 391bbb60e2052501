"""Makes routes or calls with the Python client, as each line of its input orders, and prints their times."""

import asyncio
import itertools
import json
import sys
import time
from typing import Any

from skillet_client import AsyncClient

LINE = "The quick brown fox jumps over the lazy dog, and then it rests awhile here."
numbers = itertools.count()


async def request(client: AsyncClient, work: dict[str, Any]) -> None:
    number = next(numbers)
    if work["operation"] == "route":
        query = work["queries"][number % len(work["queries"])]
        assert (await client.route(query, context=work["context"])).candidates
    else:
        call = await client.invoke(
            "echo", {"n": number, "lines": [LINE] * (work["bytes"] // (len(LINE) + 3))}
        )
        assert call.ok and call.output["n"] == number, call.problem


async def closed_loop(client: AsyncClient, work: dict[str, Any], callers: int, seconds: float) -> object:
    start, millis = time.perf_counter(), list[float]()

    async def caller() -> None:
        while (asked := time.perf_counter()) - start < seconds or not millis:
            await request(client, work)
            millis.append(1000 * (time.perf_counter() - asked))

    await asyncio.gather(*(caller() for _ in range(callers)))
    return {"millis": millis, "seconds": time.perf_counter() - start}


async def main() -> None:
    async with AsyncClient(patience=0) as client:
        for order in sys.stdin:
            print(json.dumps(await closed_loop(client, **json.loads(order))), flush=True)


asyncio.run(main())
