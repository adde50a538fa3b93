"""The floor: one list, one watch and three writes for each Greeting. No cache, Lease, retry or check."""

import asyncio

import orjson
import uvloop

from benchmarks.controller import bare

ROOT = "/apis/k8s.test.io/v1alpha1"


async def work(api: bare.Api, queue: asyncio.Queue[bare.Object]) -> None:
    while True:
        greeting = await queue.get()
        namespace, name, generation = (
            greeting["metadata"][key] for key in ("namespace", "name", "generation")
        )
        await api.publish(greeting)
        path = f"{ROOT}/namespaces/{namespace}/greetings/{name}/status"
        await api.write("PATCH", path, {"status": bare.status(greeting)})
        event = {
            "metadata": {"name": f"{name}.{generation}"},
            "involvedObject": bare.reference(greeting) | {"namespace": namespace},
            "type": "Normal",
            "reason": "Published",
            "message": bare.message(greeting),
            "count": 1,
            "firstTimestamp": bare.now(),
            "lastTimestamp": bare.now(),
            "source": {"component": "floor"},
            "reportingComponent": "floor",
        }
        await api.write("POST", f"/api/v1/namespaces/{namespace}/events", event)


async def main() -> None:
    api = bare.Api(connections=0)
    url = f"{api.server}{ROOT}/greetings"
    queue: asyncio.Queue[bare.Object] = asyncio.Queue()
    async with api.session, asyncio.TaskGroup() as group:
        for _ in range(bare.IN_FLIGHT):
            group.create_task(work(api, queue))
        async with api.session.get(url) as response:
            listed = orjson.loads(await response.read())
        for greeting in listed["items"]:
            queue.put_nowait(greeting)
        version = listed["metadata"]["resourceVersion"]
        while True:
            async with api.session.get(url, params={"watch": "true", "resourceVersion": version}) as response:
                async for line in response.content:
                    greeting = orjson.loads(line)["object"]
                    version = greeting["metadata"]["resourceVersion"]
                    if not bare.is_answered(greeting):
                        queue.put_nowait(greeting)


if __name__ == "__main__":
    uvloop.run(main())
