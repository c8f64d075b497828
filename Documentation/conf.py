# SPDX-License-Identifier: MIT
"""Sphinx's settings, for 'make docs' and the man pages."""

import re
from typing import Any

from docutils import nodes
from sphinx import addnodes

project = "ovpn"
html_title = "ovpn manual"
html_show_copyright = False
html_theme_options = {"page_width": "1100px", "body_max_width": "none"}
highlight_language = "none"
# Two hyphens start an option; they are not a dash.
smartquotes = False

man_pages = [
    ("openvpnd", "openvpnd", "OpenVPN client and server with kernel offload", "", 8),
    ("ovpnctl", "ovpnctl", "set up, show and configure ovpn tunnels", "", 8),
]


def link_pages(app: Any, doctree: Any) -> None:
    """Make cross-references of links to .rst files, which a repository browser
    can follow too. Sphinx then checks them."""
    for link in list(doctree.findall(nodes.reference)):
        if page := re.fullmatch(r"([\w./-]+)\.rst(#.*)?", link.get("refuri", "")):
            reference = addnodes.pending_xref(
                "",
                nodes.inline("", link.astext()),
                refdoc=app.env.docname,
                refdomain="std",
                reftype="doc",
                reftarget=page[1],
                refexplicit=True,
                refwarn=False,
            )
            link.replace_self(reference)


def setup(app: Any) -> None:
    app.connect("doctree-read", link_pages)
