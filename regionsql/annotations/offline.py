"""Keeping the GDAL that reads vector files off the network. A VRT, a GML schema or a GeoJSON link may name any address."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pyogrio

# GDAL has no switch for this. But it does all such reading through curl, which fails at a proxy of an unknown kind before it
# opens any socket.
_OPTIONS = dict.fromkeys(("GDAL_HTTP_PROXY", "GDAL_HTTPS_PROXY"), "offline://offline") | {"GDAL_HTTP_MAX_RETRY": "0"}
# A /vsicurl? path may name a proxy of its own. So the one such path that GDAL may open is none.
_OPTIONS |= {"CPL_VSIL_CURL_ALLOWED_FILENAME": "offline://offline"}
# curl would go round the proxy for the hosts that these list.
_EXCEPTIONS = ("no_proxy", "NO_PROXY")
# The options are those of the whole process.
_LOCK = threading.RLock()


@contextmanager
def offline() -> Iterator[None]:
    with _LOCK:
        before = {name: pyogrio.get_gdal_config_option(name) for name in _OPTIONS}
        exceptions = {name: os.environ.pop(name) for name in _EXCEPTIONS if name in os.environ}
        pyogrio.set_gdal_config_options(_OPTIONS)
        try:
            yield
        finally:
            pyogrio.set_gdal_config_options(before)
            os.environ.update(exceptions)
