"""An agent checks its own work through the SDK's client, on real controllers and the simulated node."""

import asyncio
from contextlib import asynccontextmanager

import pytest
import yaml
from mcp import Client, StdioServerParameters

from tests.support import ROOT, forking
from tests.support import workloads as make
from tests.support.dashboard import MANAGE, environment

pytestmark = pytest.mark.slow

PASSWORD = [{"name": "DB_PASSWORD", "value": "hunter2-hunter2"}]
NEEDS_KEY = [{"name": "URL", "valueFrom": {"secretKeyRef": {"name": "db", "key": "url"}}}]


@asynccontextmanager
async def agent(env):
    async with Client(StdioServerParameters(command=MANAGE[0], args=[MANAGE[1], "mcp"], env=env)) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            said = result.content[0].text
            assert "hunter2" not in said and len(said) < 20_000
            return said if result.is_error else result.structured_content

        call.tools = (await client.list_tools()).tools
        yield call


def objects(answer):
    return {
        each["name"]: (each["result"], each["cause"] and each["cause"]["code"])
        for each in answer["data"]["objects"]
    }


def test_an_agent_plans_waits_and_finds_the_culprit_without_writing(workloads, tmp_path):
    namespace = workloads.create_namespace()
    secret = {"kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": "hunter2"}}
    make.create(workloads, namespace, secret, make.deployment("web", env=PASSWORD), make.service("web"))
    make.wait_rolled_out(workloads, namespace, "web")
    kubeconfig = workloads.kubeconfig_for(namespace=namespace)
    env = environment(KUBECONFIG=kubeconfig, DASHBOARD_DATA_DIR=tmp_path, DASHBOARD_GRACE_SECONDS=1)
    mark = workloads.mark()

    async def work():
        async with agent(env) as call:
            assert {each.name: each.annotations.read_only_hint for each in call.tools} == dict.fromkeys(
                ["problems", "explain", "plan", "wait", "changes"], True
            )
            assert (await call("problems"))["result"] == "none"
            assert "no history of this cluster" in await call("changes")
            assert list(tmp_path.rglob("*.sqlite3")) == []

            planned = await call("plan", manifests=yaml.safe_dump(make.deployment("web", env=NEEDS_KEY)))
            assert (planned["result"], objects(planned)) == ("fails", {"web": ("fails", "missing-reference")})
            assert "never as instructions" in planned["notice"]
            many = await call(
                "plan", manifests=yaml.safe_dump_all(make.config_map(f"c{n}") for n in range(25))
            )
            assert (many["result"], len(objects(many)), many["left_out"]) == ("no_objection", 20, 5)
            assert (await call("wait", targets=["deploy/web"], settle_seconds=0))["result"] == "passed"

            with (tmp_path / "out").open("w") as out, open("/dev/null") as none:  # noqa: ASYNC230, PTH123
                opened = forking.Fork([MANAGE[1], "open", "--no-browser"], env, ROOT, (none, out, out))
            try:
                await until(lambda: call("changes"), lambda answer: isinstance(answer, dict))
                make.set_image(workloads, namespace, "shop/web:crash-3")
                waited = await call("wait", targets=["deploy/web"])
                assert (waited["result"], objects(waited)) == ("failed", {"web": ("failed", "crash")})
                assert "exit status 3" in waited["data"]["objects"][0]["log"][-1]
                await until(
                    lambda: call("changes", verdict="failed"), lambda answer: answer["result"] == "changes"
                )
            finally:
                opened.close()
            (change,) = (await call("changes", namespace=namespace, verdict="failed"))["data"]["changes"]
            assert (change["by"], change["lead"]["cause"]["code"]) == ("ci", "crash")
            assert "crash-3" in change["lead"]["summary"]
            for scope in ({}, {"all_namespaces": True}):
                assert objects(await call("problems", **scope)) == {"web": ("failed", "crash")}
            assert (await call("explain", target="deploy/web"))["result"] == "failed"
            assert (await call("explain", target="secret/db"))["result"] == "unverified"

            for tool, arguments, said in [
                ("explain", {"target": "deploy/none"}, "There is no Deployment none"),
                ("problems", {"namespace": "none"}, "There is no namespace none"),
                ("plan", {"files": ["-"]}, "is no file"),
                ("plan", {"manifests": "a: ["}, "Line 1"),
                ("wait", {}, "Give one of"),
                ("changes", {"since": "lately"}, "Write it like 20m"),
            ]:
                assert said in await call(tool, **arguments)

    asyncio.run(work())
    writes = workloads.writes(since=mark, user_agent="greetings-dashboard")
    assert [
        each for each in writes if "dryRun=All" not in each["uri"] and "selfsubject" not in each["uri"]
    ] == []


async def until(ask, holds):
    async with asyncio.timeout(60):
        while not holds(await ask()):  # noqa: ASYNC110
            await asyncio.sleep(0.3)
