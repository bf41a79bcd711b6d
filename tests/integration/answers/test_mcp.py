"""`profgate mcp`, with the protocol's official client."""

import asyncio
import json
import re

from mcp import Client, StdioServerParameters

from support import otlp, paths
from support.traffic import Step, cpu_samples, request


def test_an_assistant_can_ask_every_question(served):
    for version, busy in [(1, 0.2), (2, 0.6)]:
        resource = otlp.RESOURCE | {"service.version": f"v{version}"}
        cores = {"Shop.price": 0.2, "Shop.search": 0.2, "Shop.sign": busy}
        spans = [
            request(
                "GET /cart",
                60_000 * version + 600 * i,
                [Step("lock", 900 if i % 10 == 9 else 1, "Stock#take")],
            )
            for i in range(100)
        ]
        served.send(spans, cpu_samples(version, cores, 60 * version, resource=resource), resource)
    server = StdioServerParameters(
        command=str(paths.binary()), args=["mcp", "--store", str(served.store.path)]
    )

    async def converse():
        async with Client(server) as client:

            async def call(tool, fails=False, **arguments):
                result = await client.call_tool(tool, arguments)
                assert result.is_error == fails and len(result.content[0].text) < 3000, result
                return result.content[0].text

            tools = (await client.list_tools()).tools
            assert len(tools) == 6 and all(tool.annotations.read_only_hint for tool in tools)
            assert "versions v1, v2" in await call("list_services")
            assert "Stock#take" in await call("explain_service", service="shop")
            trace = re.search(r"trace (\w+)", await call("slowest_requests", service="shop", limit=1))[1]
            assert "lock in Stock#take" in await call("explain_trace", trace=trace)
            assert "v2" in (await call("top", by="version")).splitlines()[1]
            assert "regression: Shop#sign" in await call("diff", before="v1", after="v2")
            assert "shop" in await call("top", fails=True, service="shp")
            assert "has no argument" in await call("top", fails=True, colour="red")

    asyncio.run(asyncio.wait_for(converse(), 60))


def test_a_bad_message_gets_an_error_and_the_next_one_its_answer(served, profgate):
    lines = [
        "{",
        "[]",
        '{"jsonrpc": "2.0", "id": 1, "method": "nothing"}',
        '{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "delete"}}',
        '{"jsonrpc": "2.0", "method": "notifications/initialized"}',
        '{"jsonrpc": "2.0", "id": "last", "method": "ping"}',
    ]

    run = profgate("mcp", "--store", served.store.path, stdin="\n".join(lines).encode() + b"\n")

    *errors, pong = map(json.loads, run.stdout.splitlines())
    assert [error["error"]["code"] for error in errors] == [-32700, -32600, -32601, -32602]
    assert (pong["id"], pong["result"], run.returncode) == ("last", {}, 0)
