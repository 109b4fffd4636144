"""Makes the link that opens the dashboard signed in."""

import html
import platform
from urllib.parse import urlencode

from afterword.client.connect import destination_of
from afterword.client.launch import make_home
from afterword.config.settings import Settings
from afterword_hooks import accounts, files
from afterword_hooks.address import without_credentials
from afterword_hooks.credentials import owner_key

_PAGE_NAME = "dashboard.html"


def dashboard_link(settings: Settings) -> str:
    """Returns the dashboard's URL or, if the browser needs a key, that of a private file with it.

    The link itself never holds the key, since every account can read a browser's arguments.
    """
    destination = destination_of(settings)
    url, key = f"{without_credentials(destination.url)}/", destination.key
    # Under WSL the browser runs on Windows, so its connections are not this account's.
    is_recognised = accounts.can_tell() and "microsoft" not in platform.release().lower()
    if not key or (is_recognised and key == owner_key(str(settings.home))):
        return url
    make_home(settings)
    page, target = settings.home / _PAGE_NAME, html.escape(f"{url}#{urlencode({'key': key})}")
    page.unlink(missing_ok=True)
    files.write(page, f'<meta http-equiv="refresh" content="0;url={target}">\n'.encode())
    return page.as_uri()
