"""QGIS's proxy and certificates, as the variables that pip reads."""

from __future__ import annotations

import ssl
from pathlib import Path
from urllib.parse import quote, urlsplit

from qgis.core import QgsApplication, QgsNetworkAccessManager, QgsProcessingUtils
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy, QNetworkProxyFactory, QNetworkProxyQuery

INDEX = "https://pypi.org"


def network_variables() -> dict[str, str]:
    return {**_proxy(), **_certificates()}


def _proxy() -> dict[str, str]:
    manager = QgsNetworkAccessManager.instance()
    manager.setupDefaultProxyAndCache()  # which also looks up a stored password
    proxy = manager.fallbackProxy()
    if manager.useSystemProxy():
        proxy = QNetworkProxyFactory.systemProxyForQuery(QNetworkProxyQuery(QUrl(INDEX)))[0]
    if not proxy.hostName():
        return {}
    scheme = "socks5h" if proxy.type() == QNetworkProxy.ProxyType.Socks5Proxy else "http"
    login = f"{quote(proxy.user(), '')}:{quote(proxy.password(), '')}@" if proxy.user() else ""
    address = f"{scheme}://{login}{proxy.hostName()}:{proxy.port()}"
    direct = ",".join(urlsplit(each).hostname or each for each in filter(None, manager.noProxyList()))
    variables = {"http_proxy": address, "https_proxy": address, "no_proxy": direct}
    return {spell(name): value for name, value in variables.items() for spell in (str.lower, str.upper)}


def _certificates() -> dict[str, str]:
    """Only if the user has added any to QGIS; then with all else that it and Python trust."""
    manager = QgsApplication.authManager()
    if not (manager.databaseCAs() or manager.extraFileCAs()):
        return {}
    system = map(ssl.DER_cert_to_PEM_cert, ssl.create_default_context().get_ca_certs(binary_form=True))
    path = QgsProcessingUtils.generateTempFilename("certificates.pem")
    Path(path).write_bytes(bytes(manager.trustedCaCertsPemText()) + "".join(system).encode())
    return dict.fromkeys(("PIP_CERT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), path)
