"""An analyst asks for data within a budget and a time limit, and falls back when a provider is too slow."""

import asyncio

import attrs

from meshcore import Message, Refusal, Reply, Router, open_mesh


@attrs.frozen
class DataRequest:
    city: str
    days: int


def provider(price_per_day: float, seconds: float) -> Router:
    router = Router()

    @router.on("data.request", DataRequest)
    async def rainfall(message: Message, request: DataRequest) -> Reply:
        await asyncio.sleep(seconds)
        return Reply(type="data.response", data=[4.2] * request.days, cost=price_per_day * request.days)

    return router


async def main() -> None:
    providers = {"thrifty/weather": provider(0.125, seconds=60), "swift/weather": provider(0.25, seconds=0)}

    async with open_mesh(":memory:") as mesh, asyncio.TaskGroup() as tasks:
        serving = []
        for handle, router in providers.items():
            agent = await mesh.agent(handle, visibility="public")
            serving.append(tasks.create_task(agent.serve(router)))

        analyst = await mesh.agent("acme/analyst")
        request = DataRequest("Bergen", days=3)
        for handle in providers:
            try:
                answer = await analyst.ask(handle, type="data.request", data=request, max_cost=1, timeout=2)
            except Refusal as refusal:
                print(f"{handle}: {refusal.code}")
            else:
                print(f"{handle}: {answer.data} for {answer.cost}")
                break

        for task in serving:
            task.cancel()


if __name__ == "__main__":
    asyncio.run(main())
