import asyncio

import capture


@capture.zone
def parse(page: str) -> int:
    capture.work(bytes=len(page))
    return len(page.split())


async def fetch(number: int) -> int:
    async with capture.span("fetch") as span:
        await asyncio.sleep(0.01)
        page = "word " * 1000 * number
        span.data(len(page))
    capture.log("crawler", "page %d has come", number)
    return parse(page)


async def crawl() -> None:
    sizes = await asyncio.gather(*(fetch(number) for number in range(5)))
    capture.counter("words", sum(sizes))


with capture.Profiler() as profiler:
    with capture.zone("crawl"):
        asyncio.run(crawl())
print(profiler)
