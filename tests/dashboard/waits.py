"""Waits for the page, frame by frame, since an `expect` that misses sleeps for up to a second."""

_IS_DRAWN = """() =>
    document.querySelector("main :is(.loaded, .empty, .notice)")
    && !document.querySelector("[aria-busy=true]")
"""


async def settled(page):
    """Wait until the view has drawn all the data that it loads."""
    await page.wait_for_function(_IS_DRAWN)


async def rested(page):
    """Wait until a button or a form that was just used can be used again."""
    await page.wait_for_function(
        "() => !document.querySelector('[aria-disabled=true], [data-sending=true]')"
    )
