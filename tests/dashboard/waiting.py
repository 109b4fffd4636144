"""Waits in the page, frame by frame. An `expect` that misses sleeps for up to a second."""

_IS_DRAWN = """() =>
    document.querySelector("main :is(.loaded, .empty, .notice)")
    && !document.querySelector("[aria-busy=true]")
"""


async def settled(page):
    """Until all that the view reads has been drawn."""
    await page.wait_for_function(_IS_DRAWN)


async def rested(page):
    """Until a button or a form that was just used can be used again."""
    await page.wait_for_function(
        "() => !document.querySelector('[aria-disabled=true], [data-sending=true]')"
    )
